"""Time every feature beside its best alternative. `--write` puts the tables in the docs."""

import argparse
import tempfile
from pathlib import Path

import folders
import large
import models
import objects
import questions
import reading
import routes
import scoring
from timing import (
    Case,
    best_time,
    copy_rate,
    hardware,
    limit_of,
    markdown_table,
    matmul_rate,
    rewrite,
    spoken,
)

PAGE = Path(__file__).resolve().parents[1] / "docs" / "performance.md"
COMPARISON = ["case", "levar", "alternative", "its time", "speed-up", "limit"]


def compared(cases):
    for case in (Case(*each) for each in cases):
        case.ours()  # compiling is timed under start-up
        ours, theirs = (best_time(f, pause=case.pause) for f in (case.ours, case.alternative))
        ratio = f"{theirs / ours:.2f}x" if theirs < 100 * ours else f"{theirs / ours:,.0f}x"
        yield [
            case.name,
            spoken(ours),
            case.alternative_name,
            spoken(theirs),
            ratio,
            limit_of(case),
        ]


def groups(folder, gigabytes):
    """Each group's header, and its rows as they are measured."""
    return {
        "default": (COMPARISON, compared(scoring.default_cases())),
        "leverage": (COMPARISON, compared(scoring.leverage_cases())),
        "detect": (COMPARISON, compared(scoring.detect_cases())),
        "questions": (COMPARISON, compared(questions.cases())),
        "objects": (COMPARISON, compared(objects.cases(2048))),
        "models": (COMPARISON, compared(models.cases())),
        "reading": (COMPARISON, compared(reading.cases(folder))),
        "routes": (["analysis", "Python", "command", "widget"], routes.routes(folder)),
        "start": (["what", "time"], routes.start_up(folder)),
        "folders": (["images", "time for each", "cores in use"], folders.rows(folder)),
        "large": (["what", "time", "cold reads", "peak resident"], large.rows(folder, gigabytes)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help="by default, all")
    parser.add_argument("--write", action="store_true", help=f"rewrite the tables of {PAGE.name}")
    parser.add_argument("--gigabytes", type=float, default=20, help="of the cube on disk")
    arguments = parser.parse_args()
    machine = (
        f"Hardware: {hardware()}. A memory copy moves {copy_rate() / 1e9:.0f} GB/s (read plus "
        f"written), and a matmul does {matmul_rate() / 1e9:.0f} billion multiply-adds a second."
    )
    print(machine)
    tables = {"hardware": machine}
    with tempfile.TemporaryDirectory() as folder:
        known = groups(Path(folder), arguments.gigabytes)
        if unknown := set(arguments.groups) - set(known):
            parser.error(f"no group {', '.join(unknown)}; there are {', '.join(known)}")
        for name in arguments.groups or known:
            header, measured = known[name]
            rows = []
            for row in measured:
                print(" | ".join(row), flush=True)
                rows.append(row)
            tables[name] = markdown_table(header, rows)
    for name, table in tables.items() if arguments.write else ():
        rewrite(PAGE, name, table)


if __name__ == "__main__":
    main()
