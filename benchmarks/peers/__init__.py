"""The other libraries, each driven the way its users would."""
