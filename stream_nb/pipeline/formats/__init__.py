"""Message bytes to events, in each format that a topic may hold."""
