"""Keeps compiled code between runs. It saves time, and never changes a result."""
