"""The default method: a network pre-trained on simulations, and fitted to the readings.

The true levels of all transmitters form one Gaussian process (GP). Its prior mean is the network's
path gain plus the gain of `antennas`, and `kernel` says what the masts share. `learning` fits it:
`log_model` turns spoilt readings into normal observations, and `variances` weighs the kernel's
terms. A `field` then predicts any transmitter, measured or planned. docs/method.md gives the
outline. The sources are:

    Iwasaki, Nishio, Morikura and Yamamoto (2020), arXiv:2005.00833.
    Rasmussen and Williams (2006), Gaussian Processes for Machine Learning.
"""

from rxcore.methods.protocol import Method
from rxcore.methods.transfer.fitting import fit, restore

METHOD = Method(fit, restore, maps_changes=True, is_joint=True)
