"""Open a file of any supported format as a Scene."""

from pathlib import Path

from levar.io import matlab
from levar.io.choices import Choices
from levar.io.containers import scene_from
from levar.io.lazy import plain_errors
from levar.io.wavelengths import evenly_spaced
from levar.scene import Scene

SUFFIXES = (".mat",)


def read(
    path: str | Path,
    *,
    variable: str | None = None,
    truth_variable: str | None = None,
    channel_axis: int | None = None,
    wavelength_range: tuple[float, float] | None = None,
    truth: str | Path | None = None,
    lazy: bool | None = None,
) -> Scene:
    """Read an image or cube, with what its file says about it."""
    path = Path(path).expanduser().absolute()
    choices = Choices(variable, truth_variable, channel_axis, lazy)
    with plain_errors(path):
        scene = scene_from(matlab.variables(path, choices), path, choices, usual_axis=2)
    scene.name, scene.path = path.stem, path
    if wavelength_range is not None and scene.wavelengths is None:
        scene.wavelengths = evenly_spaced(wavelength_range, scene.band_count)
    return scene
