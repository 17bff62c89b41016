"""Trains the `gru` predictor. The tools train the enhancer and the concealer on the same loop.

Only this package imports torch.
"""
