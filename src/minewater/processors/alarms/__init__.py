"""Rules, and the life of the alarms that they raise."""
