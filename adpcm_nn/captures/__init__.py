"""Packet captures as input: what their RTP streams hold, and their audio."""
