"""The words that every other package shares: readings, series, events, times and errors."""
