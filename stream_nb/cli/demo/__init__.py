"""`stream-nb demo`: the real worker on an embedded mock cluster."""
