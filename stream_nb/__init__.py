"""An online naive Bayes classifier for event pipelines."""
