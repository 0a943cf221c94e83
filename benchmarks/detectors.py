"""Run every detector on every labelled scene, and rewrite the tables of docs/detectors.md.

python benchmarks/detectors.py [--no-times]

The scenes are the files in $LEVAR_DATA/scenes, or in $LEVAR_DATA itself if it has no such folder.
"""

import argparse
import os
from pathlib import Path

from timing import hardware, markdown_table, rewrite, spoken

import levar

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "detectors.md"

# The marker of each table: its column, how a figure is written, and which is the best.
TABLES = {
    "auc": ("auc", "{:.4f}".format, max),
    "precision": ("average_precision", "{:.3f}".format, max),
    "f1": ("object_f1", "{:.2f}".format, max),
    "time": ("seconds", spoken, min),
}


def table(marker, result):
    """One row per scene and one for all, with the best of each row in bold."""
    column, written, best = TABLES[marker]
    rows = {}
    for row in [*result.rows, *result.summary.values()]:
        rows.setdefault(Path(row["file"]).stem.strip("()"), []).append(row[column])
    lines = []
    for name, row in rows.items():
        cells = [written(value) for value in row]
        lines.append([name, *(f"**{c}**" if c == written(best(row)) else c for c in cells)])
    return markdown_table(["scene", *(f"`{name}`" for name in result.summary)], lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-times", action="store_true", help="leave the time table as it is")
    timed = not parser.parse_args().no_times
    folder = Path(os.environ.get("LEVAR_DATA", ROOT.parent / "shared" / "data"))
    folder = folder / "scenes" if (folder / "scenes").is_dir() else folder
    result = levar.compare(folder, [name for name in levar.DETECTORS if name != "spots"])
    print(result)
    for marker in ("auc", "precision", "f1"):
        rewrite(PAGE, marker, table(marker, result))
    if timed:
        rewrite(PAGE, "time", f"{table('time', result)}\n\nHardware: {hardware()}.")


if __name__ == "__main__":
    main()
