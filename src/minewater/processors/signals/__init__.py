"""The stages that turn measurements into flags and signals."""
