"""Files that appear whole or not at all, and replace others only when asked."""

import errno
import os
import platform
import shutil
import signal
import threading
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path


@contextmanager
def writing(path: str | PathLike[str], *, overwrite: bool = False) -> Iterator[Path]:
    """Give a draft path to write to. It becomes `path` if the block ends without an error."""
    path = Path(path)
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; give the name of a file.")
    if not overwrite:
        refuse_existing([path])
    with together(path.parent, overwrite=overwrite) as drafts:
        yield drafts / path.name


@contextmanager
def together(
    folder: str | PathLike[str],
    *,
    overwrite: bool = False,
    stale: Iterable[str] = (),
    last: str | None = None,
) -> Iterator[Path]:
    """Give an empty folder for drafts. They all move to `folder` at the end, or none does.

    Files named in `stale` go at the same moment. The file named `last` is the first to go and
    the last to come, so that even after a crash it vouches for the others.
    """
    folder = Path(folder)
    work = folder / f"{_own_prefix()}{os.getpid()}-{uuid.uuid4().hex[:8]}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        work.mkdir()  # not by tempfile, whose private rights the files would keep on Windows
    except FileExistsError:
        raise NotADirectoryError(f"{folder} is a file, not a folder to write in.") from None
    except OSError as error:
        raise _explained(error, folder) from None
    try:
        (work / "new").mkdir()
        (work / "old").mkdir()
        yield work / "new"
        with _uninterrupted():
            _publish(work, folder, overwrite, stale, last)
    except OSError as error:
        raise _explained(error, folder) from None
    finally:
        with _uninterrupted():
            shutil.rmtree(work, ignore_errors=True)


def refuse_existing(paths: Iterable[Path]) -> None:
    """Raise FileExistsError if one of the paths is taken."""
    for path in paths:
        if os.path.lexists(path):
            raise FileExistsError(f"{path} already exists.")


def discard_abandoned(folder: Path) -> None:
    """Remove the drafts of this machine's processes that were killed while they wrote."""
    for work in folder.glob(_own_prefix() + "*"):
        from psutil import pid_exists

        process = work.name.removeprefix(_own_prefix()).split("-")[0]
        if process.isdecimal() and not pid_exists(int(process)) and not any(work.glob("old/*")):
            shutil.rmtree(work, ignore_errors=True)


def _own_prefix() -> str:
    return f".levar-draft-{zlib.crc32(platform.node().encode()):08x}-"


def _publish(
    work: Path, folder: Path, overwrite: bool, stale: Iterable[str], last: str | None
) -> None:
    names = sorted((path.name for path in (work / "new").iterdir()), key=lambda name: name == last)
    if not overwrite:
        refuse_existing(folder / name for name in names)
    if len(names) == 1 and not stale and (work / "new" / names[0]).is_file():
        (work / "new" / names[0]).replace(folder / names[0])  # one step, so the name never lapses
        return
    leaving = dict.fromkeys([*reversed(names), *stale])
    moves = [(folder / n, work / "old" / n) for n in leaving if os.path.lexists(folder / n)]
    moves += [(work / "new" / name, folder / name) for name in names]
    for done, (source, target) in enumerate(moves):
        try:
            source.rename(target)
        except OSError:  # say, a table that is open in a spreadsheet on Windows
            for back, moved in reversed(moves[:done]):
                moved.rename(back)
            raise


def _explained(error: OSError, folder: Path) -> OSError:
    """The error in terms of the user's folder, not of a draft."""
    if error.errno in (None, errno.ENOENT):  # a lazy input that has gone is no fault of the folder
        return error
    reason = os.strerror(error.errno or 0)
    advice = "Make room there, or choose" if error.errno == errno.ENOSPC else "Choose"
    explained = type(error)(f"Cannot write in {folder}: {reason}. {advice} another folder.")
    explained.errno = error.errno
    return explained


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C, or a request to terminate, back until the block has ended."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    if threading.current_thread() is not threading.main_thread() or None in handlers.values():
        yield
        return
    held = []
    for number in handlers:
        signal.signal(number, lambda number, frame: held.append(number))
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if held:
            signal.raise_signal(held[0])
