import numpy as np

from rxcore.mapping.servers import Servers


def added(levels, channels):
    """Levels have the shape (transmitters, cells)."""
    sums = np.full((len(Servers._fields), 1, levels.shape[1]), np.nan, np.float32)
    for index, (level, channel) in enumerate(zip(levels, channels, strict=True)):
        Servers(*sums).add(index + 1, level[None], 10 + index)
        if channels[index + 1 : index + 2] != [channel]:
            Servers(*sums).close_channel()
    return Servers(*sums[:, 0])


def test_only_the_same_channel_interferes():
    servers = added(np.array([[-60], [-70], [-61]], np.float32), channels=[0, 0, 1])
    assert servers.best_server == 1
    # 10 dB over the interferer, with noise as strong as that interferer.
    np.testing.assert_allclose(servers.sinr_db(np.full(3, -70.0)), 6.99, atol=0.01)


def test_running_sums_equal_the_definition():
    rng = np.random.default_rng(0)
    levels = rng.uniform(-150, -20, (9, 2000)).astype(np.float32)
    levels[1:][rng.random((8, 2000)) < 0.4] = np.nan
    channels, noise_dbm = np.array([0, 0, 0, 1, 2, 2, 3, 3, 3]), rng.uniform(-125, -95, 9)
    servers = added(levels, channels.tolist())

    best = np.nanargmax(levels, axis=0)
    rivals = (channels[:, None] == channels[best]) & (np.arange(9)[:, None] != best)
    unwanted_mw = np.nansum(rivals * 10 ** (levels / 10.0), axis=0) + 10 ** (noise_dbm[best] / 10)
    np.testing.assert_array_equal(servers.best_server, best + 1)
    np.testing.assert_array_equal(servers.std_db, best + 10)
    expected = np.nanmax(levels, axis=0) - 10 * np.log10(unwanted_mw)
    np.testing.assert_allclose(servers.sinr_db(noise_dbm), expected, atol=1e-3)


def test_a_cell_that_nothing_reaches_has_no_values():
    servers = added(np.full((2, 1), np.nan, np.float32), channels=[0, 0])
    assert np.isnan([servers.rx_dbm, servers.best_server, servers.sinr_db(np.zeros(2))]).all()


def test_a_crowd_counts_as_its_members_do():
    levels = np.random.default_rng(0).uniform(-110, -60, (5, 500)).astype(np.float32)
    crowd, together = added(levels[2:4], [1, 1]), added(levels[:1], [0])
    others = crowd.interference_mw / 10 ** (crowd.rx_dbm / 10)
    rows = Servers(*(values[None] for values in together))
    rows.add(2, levels[None, 1], 11)
    rows.add(crowd.best_server + 2, crowd.rx_dbm[None], crowd.std_db + 2, others)
    rows.add(5, levels[None, 4], 14)
    rows.close_channel()
    np.testing.assert_allclose(together, added(levels, [0, 1, 1, 1, 1]), rtol=1e-4)
