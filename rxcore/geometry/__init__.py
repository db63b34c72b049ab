"""Grids, buildings, terrain and readings: plain data in a metric CRS."""
