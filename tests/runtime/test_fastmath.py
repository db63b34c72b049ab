import numpy as np

from rxcore.runtime import fastmath


def each(function, *arguments):
    return np.array([function(*values) for values in np.array(arguments, np.float32).T])


def test_the_exponential_agrees_with_numpy_and_never_goes_subnormal():
    x = np.linspace(-10, 10, 2001, dtype=np.float32)
    np.testing.assert_allclose(each(fastmath.single_exp, x), np.exp(x), rtol=1e-6)
    assert 1e-19 < fastmath.single_exp(np.float32(-1e6)) < 1e-17


def test_decibels_agree_with_numpy():
    level_db = np.linspace(-370, 100, 3001)
    np.testing.assert_allclose(each(fastmath.to_db, 10 ** (level_db / 10)), level_db, atol=1e-4)
    level_db = level_db[level_db > -180]
    np.testing.assert_allclose(each(fastmath.from_db, level_db), 10 ** (level_db / 10), rtol=1e-5)


def test_trigonometry_agrees_with_numpy_all_round():
    angle_deg = np.arange(-720, 720.1, 0.75)
    sine, cosine = np.sin(np.radians(angle_deg)), np.cos(np.radians(angle_deg))
    np.testing.assert_allclose(each(fastmath.sin_cos, angle_deg).T, [sine, cosine], atol=1e-6)
    missed_deg = each(fastmath.atan2_deg, 7 * sine, 7 * cosine) - angle_deg
    assert abs((missed_deg + 180) % 360 - 180).max() < 1e-4
    np.testing.assert_allclose(each(fastmath.asin_deg, [0, 0.5, -1, 1.01]), [0, 30, -90, 90], 1e-5)
    assert fastmath.atan2_deg(np.float32(0), np.float32(0)) == 0
