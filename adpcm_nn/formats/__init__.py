"""Byte layouts: containers, packets and PCM files."""
