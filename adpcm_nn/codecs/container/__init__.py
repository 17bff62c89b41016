"""The bytes of a `.adnn` stream."""
