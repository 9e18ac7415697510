"""How much water the weather brings."""
