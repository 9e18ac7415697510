"""The arithmetic of a permit, which the live alarms and the monthly report share."""
