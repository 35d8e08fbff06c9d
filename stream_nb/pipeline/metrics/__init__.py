"""What a worker has done so far, kept for the metrics page and the dashboard."""
