"""From one predictor per transmitter to a raster: tiles, ranges, best server and SINR."""
