"""The engine's version, and when this process began to import it."""

import time

__version__ = "0.1.0"
IMPORTED_AT = time.time()
