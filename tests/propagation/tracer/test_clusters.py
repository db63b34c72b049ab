import numpy as np

from rxcore.geometry.grid import Grid
from rxcore.learning.towns import generate_town
from rxcore.learning.worlds import true_world
from rxcore.propagation.tracer.settings import TraceSettings
from rxcore.propagation.tracer.simulation import channels_over
from rxcore.radio.transmitter import Transmitter


def test_reflections_that_a_wood_all_but_absorbs_leave_no_empty_cell():
    rng = np.random.default_rng(0)
    world = true_world(generate_town(rng, size_m=900), rng)
    mast, grid = (
        Transmitter("", 396.49, 55.76, 13.55, 39_000.0),
        Grid.aligned((-450, -450, 450, 450), 4.0),
    )
    assert np.isfinite(channels_over(world, mast, TraceSettings(), grid)).all()
