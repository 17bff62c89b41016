"""The built-in predictors, and what any predictor is. Frozen: stored files depend on it."""
