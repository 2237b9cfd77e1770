"""The vocabulary that every other part shares: tags, places, results and errors."""
