"""The vocabulary that every other part shares: events, tags, places, results and errors."""
