"""Recommendation ITU-R P.1812: path-specific loss from 30 MHz to 6 GHz, over up to 3,000 km.

Equation numbers are the Recommendation's. Troposcatter is the model of its sixth edition, which
ITU advises in place of the seventh's, and which its validation set uses.
"""
