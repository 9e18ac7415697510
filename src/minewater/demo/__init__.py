"""A simulated mine. Every figure in this package is made up; none comes from a real site."""
