"""All reading of what earlier releases stored. No other code knows their formats."""
