"""What each part of `spectral` contributes. It rewrites the table of docs/spectral.md.

python benchmarks/spectral_study.py

The labelled sets are those below, in $LEVAR_DATA.
"""

from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
from timing import DATA, markdown_table, rewrite

import levar

ROOT = Path(__file__).resolve().parents[1]
SETS = {
    "ten scenes": "scenes",
    "MUUFL": "more/muufl-panels.mat",
    "HAD100": "more/had100-colour",
    "infrared": "more/infrared",
    "noisy infrared": "more/infrared-noisy",
}
VARIANTS = {
    "as it is": {},
    "the smallest size only": {"evidence.SIZES": (6,)},
    "no clutter": {"evidence.clutter_of": lambda level, core, *_: 0 * level[core]},
    "no `ar`": {"evidence.AR_SHARE": 0.0, "evidence.WIDE_AR_SHARE": 0.0},
    "`ar` to the power 1/2": {"evidence.AR_SHARE": 0.5},
    "no outlines": {"outlines.LIFT": 0.0},
    "the Gaussian threshold": {"outlines._ENOUGH": np.inf},
}


def figures(constants):
    """(set, 3): AUC, average precision and object F1, with the detector's constants replaced."""
    with ExitStack() as patches:
        for name, value in constants.items():
            patches.enter_context(patch(f"levar.detection.detectors.spectral.{name}", value))
        rows = [levar.compare(DATA / at, ["spectral"]).summary["spectral"] for at in SETS.values()]
    return [[row[name] for name in ("auc", "average_precision", "object_f1")] for row in rows]


def main():
    table = {name: figures(constants) for name, constants in VARIANTS.items()}
    values = np.array(list(table.values()))
    merit = values[..., 1:].sum(axis=2)
    chosen = (merit.sum(axis=1, keepdims=True) - merit).argmax(axis=0)
    table["the best of these on the other four sets"] = values[chosen, range(len(SETS))]
    cells = "{:.3f} / {:.2f} / {:.2f}".format
    rows = [[name, *(cells(*each) for each in row)] for name, row in table.items()]
    print(text := markdown_table(["", *SETS], rows))
    rewrite(ROOT / "docs" / "spectral.md", "parts", text)


if __name__ == "__main__":
    main()
