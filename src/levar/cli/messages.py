"""What the commands print. It is plain text, so a file's name is never read as markup."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from levar.base.progress import reporting


def say(text: str) -> None:
    print(text, flush=True)


def warn(text: str) -> None:
    print(text, file=sys.stderr)


def describe(error: Exception) -> str:
    """An error as a sentence, with the flag that settles it where there is one."""
    from levar.base.errors import explain
    from levar.io.read.choices import AmbiguousFileError

    if isinstance(error, AmbiguousFileError):
        flag = "--" + error.option.replace("_", "-")
        lines = [f"{error.question} Add one of:"]
        for label, value in error.candidates.items():
            answer = "--no-truth" if value == "" else f"{flag} {shlex.quote(str(value))}"
            lines.append(f"  {answer}  for {label}")
        return "\n".join(lines)
    text = explain(error)
    if isinstance(error, FileExistsError) and not hasattr(error, "__notes__"):  # advice of its own
        text += " Add --overwrite to replace it."
    return text


def number(value: Any) -> str:
    return "-" if value is None else f"{value:.4g}"


@contextmanager
def progress_bar(title: str) -> Iterator[None]:
    """Show the block's progress as a bar, where there is a terminal to show it in."""
    if not sys.stderr.isatty():
        yield
        return
    import rich.progress
    from rich.console import Console

    with rich.progress.Progress(
        console=Console(stderr=True, markup=False, emoji=False, highlight=False),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task(title, total=1)
        with reporting(lambda share: bar.update(task, completed=share)):
            yield
