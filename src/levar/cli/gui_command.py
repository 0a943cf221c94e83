"""`levar gui`: open napari with the widget."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer


def gui(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="What to open; by default a sample.")
    ] = None,
) -> None:
    """Open napari with the widget, and a file or a sample."""
    if file is not None and not file.exists():
        raise FileNotFoundError(f"There is no file {file}.")
    if find_spec("napari") is None:
        raise ImportError(
            'The window needs napari. In the napari-levar folder, run: pip install ".[all]"'
        )
    from napari_levar.launch import launch

    launch(file)
