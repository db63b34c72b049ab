import numpy as np

from rxcore.propagation.kernels import single_exp


def test_the_vectorisable_exponential_agrees_with_numpy_and_never_goes_subnormal():
    x = np.linspace(-10, 10, 2001, dtype=np.float32)
    np.testing.assert_allclose([single_exp(each) for each in x], np.exp(x), rtol=1e-6)
    assert 1e-19 < single_exp(np.float32(-1e6)) < 1e-17
