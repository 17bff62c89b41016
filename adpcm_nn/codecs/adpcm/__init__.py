"""The shared state and the decoding loop."""
