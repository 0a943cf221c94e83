"""The napari plugin. It holds no numerics: those are in `levar`."""

import napari
from packaging.version import Version

# napari's plugin manager installs beside any version. Say so before anything is connected to it.
if Version(napari.__version__).release < (0, 6):
    raise ImportError(f"LevAR needs napari 0.6 or later, not {napari.__version__}. Update napari.")
