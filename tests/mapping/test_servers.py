import numpy as np
import pytest

from rxcore.mapping.servers import Servers


def whole(levels):
    return slice(0, 1), slice(0, levels.shape[1])


def added(levels, channels, at_once=1):
    """Levels have the shape (transmitters, cells). So many channels are open at once."""
    passes, layers = np.divmod(channels, at_once)
    servers = Servers.empty((1, levels.shape[1]), np.r_[0, layers])
    for number in np.unique(passes):
        for index in np.flatnonzero(passes == number):
            own = levels[index, None]
            servers.add(whole(levels), index + 1, own, np.full_like(own, 10 + index))
        servers.close_channels(whole(levels))
    return servers


def test_only_the_same_channel_interferes():
    levels = np.array([[-60], [-70], [-61]], np.float32)
    servers = added(levels, channels=[0, 0, 1])
    assert servers.best_server == 1
    # 10 dB over the interferer, with noise as strong as that interferer.
    np.testing.assert_allclose(servers.sinr_db(whole(levels), np.full(3, -70.0)), 6.99, atol=0.01)


@pytest.mark.parametrize("at_once", [1, 2, 4])
@pytest.mark.parametrize("offset_db", [0, -130])
def test_running_sums_equal_the_definition(at_once, offset_db):
    rng = np.random.default_rng(0)
    levels = rng.uniform(-150, -20, (9, 2000)).astype(np.float32) + offset_db
    levels[1:][rng.random((8, 2000)) < 0.4] = np.nan
    channels, noise_dbm = (
        np.array([0, 3, 0, 1, 2, 0, 3, 2, 3]),
        rng.uniform(-125, -95, 9) + offset_db,
    )
    servers = added(levels, channels, at_once)

    best = np.nanargmax(levels, axis=0)
    rivals = (channels[:, None] == channels[best]) & (np.arange(9)[:, None] != best)
    unwanted_mw = np.nansum(rivals * 10 ** (levels / 10.0), axis=0) + 10 ** (noise_dbm[best] / 10)
    np.testing.assert_array_equal(servers.best_server[0], best + 1)
    np.testing.assert_array_equal(servers.std_db[0], best + 10)
    expected = np.nanmax(levels, axis=0) - 10 * np.log10(unwanted_mw)
    np.testing.assert_allclose(servers.sinr_db(whole(levels), noise_dbm)[0], expected, atol=1e-3)


def test_a_cell_that_nothing_reaches_has_no_values():
    levels = np.full((2, 1), np.nan, np.float32)
    servers = added(levels, channels=[0, 0])
    sinr_db = servers.sinr_db(whole(levels), np.zeros(2))
    assert np.isnan([servers.rx_dbm, servers.best_server, sinr_db]).all()
