"""Path profiles: the ground and its clutter along radials from a mast, and what a ray meets there.

- `profile`: one radial's samples, and least-squares lines through them.
- `skyline`: horizons and Fresnel clearance, in near-constant time for any receiver on a radial.
- `bullington`: the equivalent knife edge, and its loss.
- `knife_edges`: the same for the tops of walls, where several edges count.
- `sampling` and `clutter`: where the samples lie, and the scene's layers there.
- `radials`: sorting receivers onto radials, and running a kernel over them sector by sector.
- `section` and `clearance`: one path with its layers kept apart, and what blocks its Fresnel zone.
"""
