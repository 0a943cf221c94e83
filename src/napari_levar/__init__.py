"""The napari plugin. It holds no numerics: those are in `levar`."""

import sys

# napari's plugin manager installs beside any version. Say so before anything is connected to it.
if napari := sys.modules.get("napari"):
    from packaging.version import Version

    if Version(found := napari.__version__).release < (0, 6):
        raise ImportError(f"LevAR needs napari 0.6 or later, not {found}. Update napari.")
