import time
import warnings
from concurrent.futures import ThreadPoolExecutor

from sklearn.exceptions import ConvergenceWarning

import rxcore
from rxcore.runtime.quiet import ignoring
from tests import town


def test_threads_that_overlap_hear_nothing_and_leave_the_filters_as_they_were(recwarn):
    def noisy(turn):
        time.sleep(0.01 * turn)
        with ignoring(UserWarning):
            time.sleep(0.05)
            warnings.warn("noise", stacklevel=1)

    before = list(warnings.filters)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(noisy, range(3)))
    assert warnings.filters == before and not recwarn


def test_concurrent_fits_of_a_network_leave_no_filter_and_no_warning(recwarn):
    inputs = rxcore.Scene.from_files(town.buildings()), town.transmitters(), town.measurements()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda seed: rxcore.fit(*inputs, "mlp", seed=seed), range(3)))
    assert ConvergenceWarning not in [each[2] for each in warnings.filters]
    assert ConvergenceWarning not in [each.category for each in recwarn]
