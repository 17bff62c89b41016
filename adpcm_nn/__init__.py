"""ADPCM speech coding with recurrent neural predictors."""
