"""G.726's integer arithmetic. `adpcm_nn.g726` is its public face."""
