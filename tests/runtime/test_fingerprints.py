from dataclasses import dataclass

import numpy as np

from rxcore.runtime.fingerprints import fingerprint


@dataclass
class Pair:
    first: object
    second: object


def test_whatever_differs_has_another_fingerprint():
    zeros = np.zeros(4)
    parts = [
        zeros, zeros.reshape(2, 2), zeros.astype(int), zeros + 1e-12, None, "None", 0, "0",
        ("a", "bc"), ("ab", "c"), (("a",), "bc"), Pair(1, 2), Pair(2, 1), {"a": 1}, {"a": 2},
    ]  # fmt: skip
    assert len({fingerprint(part) for part in parts}) == len(parts)
    assert fingerprint({"a": 1, "b": np.float64(2)}) == fingerprint({"b": 2.0, "a": 1})
