"""Signal routines that encoders and playback share. All are compiled, so that they keep the GIL."""
