"""Whole files and pipes: reading, coding and writing them in bounded memory."""
