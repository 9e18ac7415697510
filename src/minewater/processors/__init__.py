"""The engine and its steps. Nothing here reads a clock or touches a disk or socket."""
