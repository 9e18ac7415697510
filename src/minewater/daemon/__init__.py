"""Everything that touches a clock, a socket or a disk while running."""
