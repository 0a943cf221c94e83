"""Files that appear whole or not at all, and replace others only when asked."""

import errno
import os
import platform
import secrets
import shutil
import signal
import threading
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path

# Short, since Windows limits a path to 260 characters. The digits stand for this machine.
_ANY_DRAFT = ".levar-????-*"
_DRAFT = f".levar-{zlib.crc32(platform.node().encode()) & 0xFFFF:04x}-"
_WAITS = (0.02, 0.05, 0.1, 0.2, 0.4)  # seconds; a virus scanner holds a new file about this long
_LONGEST_MOVE = 60  # seconds; another machine that has been moving files for longer was killed
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP)  # as some network shares answer


@contextmanager
def writing(path: str | PathLike[str], *, overwrite: bool = False) -> Iterator[Path]:
    """Give a draft path to write to. It becomes `path` if the block ends without an error."""
    path = Path(path)
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; give the name of a file.")
    if not overwrite:
        refuse_existing([path])
    if path.parent.parent.name.startswith(_DRAFT):  # it is a draft already
        yield path
        return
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
    work = folder / f"{_DRAFT}{os.getpid()}-{secrets.token_hex(3)}"
    with _writing_in(folder):
        work.mkdir()  # not by tempfile, whose private rights the files would keep on Windows
        try:
            (work / "new").mkdir()
            yield work / "new"
            with _uninterrupted():
                _publish(work, folder, overwrite, stale, last)
        finally:
            with _uninterrupted():
                if not _is_half_done(work):
                    shutil.rmtree(work, ignore_errors=True)


@contextmanager
def locked(folder: Path, seconds: float = 0) -> Iterator[None]:
    """Keep others that lock `folder` out, or wait this long for them. A crash frees it.

    On a share that has no locks, nobody is kept out.
    """
    from filelock import FileLock, Timeout

    path = folder / ".levar-lock"
    lock = FileLock(path, seconds)
    with _writing_in(folder):
        try:
            lock.acquire()
        except Timeout:
            raise BlockingIOError(
                f"Another run is writing in {folder}. Wait for its end, or choose another folder."
            ) from None
        except (NotImplementedError, OSError) as error:
            if isinstance(error, OSError) and error.errno not in _NO_LOCKS:
                raise
    try:
        yield
    finally:
        with suppress(OSError):  # Windows refuses, and there the release removes it
            path.unlink()
        lock.release()


def refuse_existing(paths: Iterable[Path]) -> None:
    """Raise FileExistsError if one of the paths is taken."""
    for path in paths:
        if os.path.lexists(path):
            raise FileExistsError(f"{path} already exists.")


def recover(folder: Path) -> None:
    """Clear up after killed processes, so that each set of files is whole again.

    Earlier files that were moved aside come back. Where there were none, the new ones all come.
    """
    for work in filter(_is_abandoned, folder.glob(_ANY_DRAFT)):
        if _is_half_done(work):
            waiting = list(work.glob("old/*"))
            if all(os.path.lexists(folder / path.name) for path in waiting):
                continue  # they were made again since
        else:
            waiting = list(work.glob("new/*")) if (work / "old").exists() else []
            if any(os.path.lexists(folder / path.name) for path in waiting):
                waiting = []  # an earlier set stands untouched
        for path in waiting:
            shutil.rmtree(folder / path.name, ignore_errors=True)
            _move(path, folder / path.name)
        shutil.rmtree(work, ignore_errors=True)


def _is_abandoned(work: Path) -> bool:
    from psutil import pid_exists

    if work.name.startswith(_DRAFT):
        process = work.name.removeprefix(_DRAFT).split("-")[0]
        return process.isdecimal() and not pid_exists(int(process))
    return any(time.time() - old.stat().st_mtime > _LONGEST_MOVE for old in work.glob("old"))


def _is_half_done(work: Path) -> bool:
    """Whether it holds earlier files whose successors are not all in place."""
    return any(work.glob("old/*")) and any(work.glob("new/*"))


def _publish(
    work: Path, folder: Path, overwrite: bool, stale: Iterable[str], last: str | None
) -> None:
    names = sorted((path.name for path in (work / "new").iterdir()), key=lambda name: name == last)
    if not overwrite:
        refuse_existing(folder / name for name in names)
    (work / "old").mkdir()  # which also tells `recover` that the drafts are whole
    leaving = dict.fromkeys([*reversed(names), *stale])
    if len(leaving) == len(names) == 1 and (work / "new" / names[0]).is_file():
        leaving = {}  # one step, so the name never lapses
    moves = [(folder / n, work / "old" / n) for n in leaving if os.path.lexists(folder / n)]
    moves += [(work / "new" / name, folder / name) for name in names]
    for done, (source, target) in enumerate(moves):
        try:
            _move(source, target)
        except OSError as error:
            for back, moved in reversed(moves[:done]):
                with suppress(OSError):
                    _move(moved, back)
            held = " If it is open in another program, such as Excel, close it and try again."
            text = f"Cannot write {folder / target.name}: {error.strerror or error}."
            text += held * isinstance(error, PermissionError)
            text += f" The earlier files are kept in {work / 'old'}." * _is_half_done(work)
            raise _reworded(error, text) from None


def _move(source: Path, target: Path) -> None:
    for wait in _WAITS:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(wait)
    source.replace(target)


@contextmanager
def _writing_in(folder: Path) -> Iterator[None]:
    """Make the folder, and put the block's errors in terms of it, not of a draft."""
    if folder.is_file():
        raise NotADirectoryError(f"{folder} is a file, not a folder to write in.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        # A lazy input that has gone is no fault of the folder.
        if not error.strerror or error.errno == errno.ENOENT:
            raise
        advice = "Make room there, or choose" if error.errno == errno.ENOSPC else "Choose"
        text = f"Cannot write in {folder}: {error.strerror}. {advice} another folder."
        raise _reworded(error, text) from None


def _reworded(error: OSError, text: str) -> OSError:
    reworded = type(error)(text)
    reworded.errno = error.errno
    return reworded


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
