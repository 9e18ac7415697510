"""What each number is: the registry of quantities, their units, and how people spell both."""
