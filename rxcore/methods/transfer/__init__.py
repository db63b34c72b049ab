"""The default method: a network pre-trained on simulations, and fitted to the readings.

Each transmitter's readings y are modelled as a warped Gaussian process (GP):

    y = g(m + offset + scale * (f + handset + fading))

The prior mean m and the receiver's response g depend on non-linear parameters (`particles`), which
`inference` samples. The residual f is a GP (`gaussian_process`), and `posterior` averages its
prediction over the samples. docs/method.md gives the outline. The sources are:

    Iwasaki, Nishio, Morikura and Yamamoto (2020), arXiv:2005.00833.
    Rasmussen and Williams (2006), Gaussian Processes for Machine Learning.
    Snelson, Rasmussen and Ghahramani (2004), Warped Gaussian Processes.
"""

from rxcore.methods.protocol import Method
from rxcore.methods.transfer.fitting import fit, restore

METHOD = Method(fit, restore, maps_changes=True, is_joint=True)
