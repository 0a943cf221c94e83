"""Run every detector on every labelled scene, and rewrite the table of docs/detectors.md.

python benchmarks/detectors.py

The scenes are the files in $LEVAR_DATA/scenes, or in $LEVAR_DATA itself if it has no such folder.
"""

from pathlib import Path

from timing import DATA, hardware, markdown_table, rewrite, spoken

import levar

ROOT = Path(__file__).resolve().parents[1]

# Each column of the comparison that the page shows: its heading, and how a figure is written.
COLUMNS = {
    "auc": ("mean AUC", "{:.3f}".format),
    "average_precision": ("mean average precision", "{:.2f}".format),
    "object_f1": ("object F1", "{:.2f}".format),
    "seconds": ("mean time", spoken),
}


def table(summary):
    rows = [
        [f"`{name}`", *(written(row[column]) for column, (_, written) in COLUMNS.items())]
        for name, row in summary.items()
    ]
    return markdown_table(["detector", *(heading for heading, _ in COLUMNS.values())], rows)


def main():
    folder = DATA / "scenes" if (DATA / "scenes").is_dir() else DATA
    result = levar.compare(folder, [name for name in levar.DETECTORS if name != "spots"])
    print(result)
    text = f"{table(result.summary)}\n\nHardware: {hardware()}."
    rewrite(ROOT / "docs" / "detectors.md", "results", text)


if __name__ == "__main__":
    main()
