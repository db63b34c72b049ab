"""Edges against the Fresnel integral and Keller's wedge; scatter against Lambert's law."""

import numpy as np
import pytest
import shapely

from rxcore.propagation.tracer.clusters import DIFFRACTED, OVER_ROOF, REFLECTED, SCATTERED
from rxcore.radio.antenna import Antenna
from tests.propagation.physics import (
    db,
    free_space_db,
    friis,
    keller,
    knife_edge,
    length,
    medium,
    reflectance,
)
from tests.propagation.scenes import (
    MHZ,
    cells,
    channels,
    ground,
    mast,
    only,
    receivers,
    town,
    traced,
)
from tests.radio.patterns import panel

X, Y, Z = np.eye(3)
# The approximation of ITU-R P.526 is within 0.2 dB of the integral in shadow. It leaves out the
# ripple on the lit side, which peaks at 1.4 dB.
SHADOW_DB, RIPPLE_DB = 0.3, 1.5
# This far from a boundary, Keller's formula holds and the field changes by 0.5 dB a degree at
# most. Rays up to 8 degrees wide sample it, blended on the 4 m lattice.
CLEAR_RAD, WEDGE_DB = np.radians(15), 1.5
CORNER = (40, -400, 400, 0, 300)  # Its north-west corner is at (40, 0).


def knife_error_db(scene, grid, edge, mhz, height_m, z):
    source, points = np.array([0, 0, height_m]), receivers(grid, z)
    share, nu = knife_edge(source, np.array(edge), points, mhz)
    found = traced(scene, mast(height_m, mhz=mhz), grid, only(diffractions=1, rx_height_m=z))
    return found - db(share) - free_space_db(length(points - source), mhz), nu


@pytest.mark.parametrize(("mhz", "lift_m"), [(100, 200), (2400, 0), (40_000, 0)])
def test_a_thin_wall_is_a_knife_edge(mhz, lift_m):
    """At 100 MHz everything is lifted, to keep the ground out of the first Fresnel zone."""
    wall, grid = town((300, -900, 300.1, 900, 12 + lift_m)), cells(430, -0.5, 1500, 0.5)
    edge = 300, 0, 12 + lift_m
    error_db, nu = knife_error_db(wall, grid, edge, mhz, 20 + lift_m, 1.5 + lift_m)
    assert nu.min() < -0.2 and nu.max() > 0.4
    assert abs(error_db[nu > 0]).max() < SHADOW_DB
    assert abs(error_db).max() < RIPPLE_DB


@pytest.mark.parametrize("mhz", [900, 2400])
def test_a_sharp_ridge_is_a_knife_edge_near_the_mast_and_rounded_far_from_it(mhz):
    """Equation 21 of ITU-R P.1812 adds 10 dB. Samples 4 m apart can miss the crest by 0.4 m."""
    ridge = town(terrain=ground(lambda x, y: np.maximum(30 - abs(x - 102) / 3, 0), 1300))
    near_db, far_db = (
        knife_error_db(ridge, cells(west, -0.5, west + 40, 0.5), (102, 0, 30), mhz, 10, 8)[0]
        for west in (205, 1100)
    )
    assert abs(near_db).max() < 0.6
    assert abs(far_db + 10).max() < 0.6


def test_two_distant_edges_lose_as_two_knife_edges():
    """Epstein and Peterson's sum holds when each edge is deep in the other's shadow."""
    walls = town((200, -900, 200.1, 900, 30), (500, -900, 500.1, 900, 30))
    grid, source = cells(650, -0.5, 750, 0.5), np.array([0, 0, 2])
    first, second, points = np.array([200, 0, 30]), np.array([500, 0, 30]), receivers(grid)
    share = knife_edge(source, first, second, MHZ)[0] * knife_edge(first, second, points, MHZ)[0]
    found = traced(walls, mast(2), grid, only(diffractions=2))
    assert abs(found - db(share * friis(length(points - source), MHZ))).max() < 2 * SHADOW_DB


@pytest.mark.parametrize("mhz", [900, 5000])
@pytest.mark.parametrize("height_m", [3, 40])
def test_a_metal_corner_is_kellers_wedge(mhz, height_m):
    scene, grid = town(CORNER, material=["metal"]), cells(80, 10, 130, 60)
    source = (0, -80, height_m)
    expected, margin = keller(source, receivers(grid), 40 * X, -Y, -X, mhz, hard=False)
    found = channels(scene, mast(height_m, y=-80, mhz=mhz), grid, only(diffractions=1))
    # Rays end about 60 dB below free space, and fade out on the way there.
    strong = expected > 10**-5.2 * friis(length(receivers(grid) - source), mhz)
    error_db = abs(db(found[DIFFRACTED]) - db(expected))[strong & (margin > CLEAR_RAD)]
    assert error_db.size > 500
    assert error_db.max() < WEDGE_DB


@pytest.mark.parametrize("y", [0, 100, 200])
def test_a_metal_roof_edge_is_kellers_wedge_at_any_angle(y):
    scene, grid = town((80, -600, 100, 600, 25), material=["metal"]), cells(108, y, 135, y + 30)
    expected, margin = keller((0, 0, 40), receivers(grid), [100, 0, 25], -X, Z, MHZ, hard=True)
    error_db = traced(scene, mast(40), grid, only(diffractions=1)) - db(expected)
    assert margin.min() > CLEAR_RAD
    assert abs(error_db).max() < WEDGE_DB


def test_mixed_paths_turn_a_corner_and_then_reflect():
    """A metal wall beyond the corner adds the mirror image of the diffracted field."""
    scene = town(CORNER, (100, 0.5, 120, 90, 300), material=["metal"] * 2)
    grid, source = cells(70, 22, 90, 30), (0, -80, 3)
    points = receivers(grid)
    straight, mirrored = (
        keller(source, each, 40 * X, -Y, -X, MHZ, hard=False)[0]
        for each in (points, points * [-1, 1, 1] + 200 * X)
    )
    apart, mixed = (
        channels(scene, mast(3, y=-80), grid, only(1, 1, mixed))[DIFFRACTED]
        for mixed in (False, True)
    )
    # With one reflection to spend, the straight path also bounces off the ground.
    run_m = np.hypot(40, 80) + length((points - 40 * X)[..., :2])
    bounce = reflectance(medium(10, 0.01, MHZ), 4.5 / np.hypot(run_m, 4.5), True)
    assert abs(db(apart) - db(straight)).max() < WEDGE_DB
    assert abs(db(mixed) - db(straight * (1 + bounce) + mirrored)).max() < WEDGE_DB


def test_only_mixed_paths_come_back_from_the_far_side_of_a_street():
    street, grid = town((60, -300, 80, 300, 20), (100, -300, 120, 300, 20)), cells(84, -9, 96, 9)
    none, apart, mixed = (
        channels(street, mast(5), grid, settings)[OVER_ROOF]
        for settings in (only(0, 3, True), only(2, 3), only(2, 3, True))
    )
    assert np.array_equal(none, apart)
    assert (mixed > 1.05 * apart).all()


def test_a_second_corner_needs_a_second_diffraction():
    """A chicane, from whose end the first corner is hidden."""
    chicane = town((40, -400, 44, 0, 300), (shapely.Polygon([(70, 5), (170, 400), (70, 400)]), 300))
    grid = cells(84, 20, 92, 26)
    once, twice = (
        channels(chicane, mast(5, y=-10), grid, only(diffractions=count))[DIFFRACTED]
        for count in (1, 2)
    )
    assert not once.any()
    assert twice.all()


def lambertian(source, points, x, half_width_m, height_m):
    """Integrate S = 0.4 over a concrete wall that faces west, in squares of half a metre."""
    y, z = np.meshgrid(np.arange(-half_width_m, half_width_m, 0.5), np.arange(0, height_m, 0.5))
    squares = np.column_stack([np.full(y.size, x), y.ravel() + 0.25, z.ravel() + 0.25])
    lit, seen = squares - source, squares - points[..., None, :]
    cosine = lit[:, 0] / length(lit)
    caught = friis(length(lit), MHZ) * cosine * 0.25 * reflectance(medium(6, 0.02, MHZ), cosine, 0)
    return (0.4**2 * caught / np.pi * seen[..., 0] / length(seen) ** 3).sum(axis=-1)


@pytest.mark.parametrize("y", [0, 70])
def test_a_wall_scatters_by_lamberts_law(y):
    """Merging moves a patch by up to 8 m: seen from 30 m, that is worth 2 dB."""
    scene, grid = town((100, -24, 120, 24, 15)), cells(10, -40, 70, 40, 4)
    expected = lambertian([0, y, 10], receivers(grid), 100, 24, 15)
    found = channels(scene, mast(y=y), grid, only(scattering=True))[SCATTERED]
    error_db = db(found) - db(expected)
    assert abs(error_db).max() < 2
    assert abs(error_db.mean()) < 0.5


def test_what_a_wall_scatters_it_does_not_reflect():
    scene, grid = town((100, -24, 120, 24, 15)), cells(40, -10, 70, 10)
    smooth, rough = (
        channels(scene, mast(), grid, only(1, scattering=on))[REFLECTED] for on in (False, True)
    )
    np.testing.assert_allclose(rough / smooth, 1 - 0.4**2, rtol=1e-4)


@pytest.mark.parametrize(
    ("channel", "box", "grid", "target"),
    [
        (DIFFRACTED, (40, -400, 400, 60, 300), cells(70, 70, 90, 80), (40, 60, 10)),
        (SCATTERED, (100, -6, 101, 6, 20), cells(60, 20, 80, 30), (100, 0, 10)),
        (OVER_ROOF, (-400, 80, 400, 100, 40), cells(-2, 110, 2, 130), (0, 80, 40)),
    ],
)
def test_bent_paths_take_the_antennas_gain_towards_the_bend(channel, box, grid, target):
    """Each bend is a few degrees wide, over which the sector changes by under half a decibel."""
    x, y, z = np.subtract(target, [0, 0, 10])
    off_deg = np.degrees([np.arctan2(x, y) - np.radians(60), np.arctan2(z, np.hypot(x, y))])
    plain, aimed = (
        channels(town(box), mast(azimuth_deg=60, antenna=antenna), grid, only(0, 1, False, True))
        for antenna in (Antenna.isotropic(), panel(gain_dbi=15))
    )
    expected_db = 15 - 12 * (off_deg**2).sum() / 65**2
    assert abs(db(aimed[channel]) - db(plain[channel]) - expected_db).max() < 0.5
