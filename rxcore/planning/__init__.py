"""Questions asked of a map or a model: contours, zones and where to measure next."""
