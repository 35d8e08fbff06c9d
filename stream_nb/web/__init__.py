"""Metrics, probes, the dashboard and the evaluation report."""
