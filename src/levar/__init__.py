"""Find small anomalies in images and hyperspectral cubes by autoregressive leverage.

>>> import levar
>>> scene = levar.samples.airfield()
>>> found = levar.segment(levar.detect(scene))
"""

import lazy_loader

__version__ = "0.3.0"

# The public names are listed in __init__.pyi, and each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
