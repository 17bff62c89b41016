"""The coding API: options, whole streams, and packets."""
