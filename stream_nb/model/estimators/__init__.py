"""River classifiers over the model."""
