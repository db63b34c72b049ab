"""The approximation of the normal distribution's quantiles that P.1812 and Longley-Rice share."""

from __future__ import annotations

import math

from numba.extending import register_jitable


@register_jitable
def normal_deviate(exceeded: float) -> float:
    """Return the value that a standard normal variable exceeds with some probability.

    It is good to 4.5e-4 (Abramowitz and Stegun, 26.2.23; P.1812, Attachment 2).
    """
    if exceeded == 0.5:
        return 0.0
    t = math.sqrt(-2 * math.log(max(min(exceeded, 1 - exceeded), 1e-6)))
    above = (0.010328 * t + 0.802853) * t + 2.515516698
    below = ((0.001308 * t + 0.189269) * t + 1.432788) * t + 1
    return math.copysign(t - above / below, 0.5 - exceeded)
