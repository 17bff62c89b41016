"""Training for the `gru` predictor. `tools/train.py` is the command."""
