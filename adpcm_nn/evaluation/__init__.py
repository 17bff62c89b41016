"""Measuring codecs and predictors."""
