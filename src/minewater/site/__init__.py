"""The site file: stations, rules, channels and feeds."""
