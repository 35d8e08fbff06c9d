"""Bytes to events to predictions, shared by files and Kafka."""
