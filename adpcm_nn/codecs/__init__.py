"""All that decides decoded samples. Frozen: add to it, but keep what released bytes mean."""
