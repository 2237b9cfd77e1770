"""The parts of the HTML report: its template, style and script, and the exchanges that it shows."""
