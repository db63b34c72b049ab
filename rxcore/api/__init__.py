"""The public API: Scene, Model and Coverage, and the functions that make them."""
