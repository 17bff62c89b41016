"""Numbers, packed bits and the range coder."""
