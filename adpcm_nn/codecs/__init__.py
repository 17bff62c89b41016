"""Step rules, code layers and the sample loop that joins them to a predictor."""
