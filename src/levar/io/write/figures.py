"""Matplotlib figures for files: no window, and a title that stays text."""

import warnings
from pathlib import Path
from typing import Any, BinaryIO


def new_figure(title: str, inches: tuple[float, float], dpi: int) -> Any:
    from matplotlib.figure import Figure

    figure = Figure(figsize=inches, dpi=dpi, layout="compressed")
    figure.suptitle(title, parse_math=False)
    return figure


def save_figure(figure: Any, path: Path | BinaryIO) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in another script
        figure.savefig(path, format="png", pil_kwargs={"compress_level": 1})
