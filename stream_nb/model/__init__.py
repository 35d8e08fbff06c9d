"""Statistics, features, scoring, snapshots and estimators. Knows nothing of Kafka."""
