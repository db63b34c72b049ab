"""Path loss: the ray tracer, materials, building entry and the empirical models."""
