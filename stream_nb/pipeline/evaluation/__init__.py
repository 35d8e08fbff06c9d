"""Prequential evaluation: each event is predicted before its label is learned."""
