"""The record as readings, for `minewater export`, `/api/history` and the Python API."""
