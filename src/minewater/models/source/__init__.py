"""Which source a water sample is from."""
