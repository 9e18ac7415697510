"""Water source, drainage flow and alarms for mine control rooms."""
