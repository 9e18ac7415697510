"""The state folder: inbox, station states, record, outbox and backups."""
