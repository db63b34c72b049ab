"""Antennas, transmitters, bands, and the scales and noise of received levels."""
