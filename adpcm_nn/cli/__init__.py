"""The `adpcm-nn` command: one file a verb, with arguments and messages only."""
