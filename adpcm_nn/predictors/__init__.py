"""Predictors, their learning rules and the registry that finds them by name."""
