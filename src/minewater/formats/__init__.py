"""Users' files, turned into readings and samples."""
