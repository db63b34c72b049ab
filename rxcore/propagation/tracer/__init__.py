"""The ray tracer. docs/ray-tracer.md describes its physics and its limits."""
