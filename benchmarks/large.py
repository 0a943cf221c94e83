"""A cube on disk through `levar detect`, beside one cold read of it. Linux only."""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from timing import spoken

BANDS, COLUMNS = 64, 8192


def write_cube(path, gigabytes):
    """An ENVI BIL flight line of uint16 noise, with a bright pixel every thousand lines."""
    block = np.random.default_rng(0).integers(1000, 1200, (125, BANDS, COLUMNS), np.uint16)
    blocks = round(gigabytes * 1e9 / block.nbytes)
    with path.open("wb") as file:
        for k in range(blocks):
            lines = np.roll(block, 37 * k, axis=2)
            lines[60, :, k] += 400 * (k % 8 == 0)
            lines.tofile(file)
        os.fsync(file.fileno())
    path.with_suffix(".hdr").write_text(
        f"ENVI\nsamples = {COLUMNS}\nlines = {125 * blocks}\nbands = {BANDS}\n"
        "data type = 12\ninterleave = bil\nbyte order = 0\n"
    )


def evict(path):
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def cold_read(path):
    evict(path)
    buffer, start = bytearray(2**24), time.perf_counter()
    with path.open("rb", buffering=0) as file:
        while file.readinto(buffer):
            pass
    return time.perf_counter() - start


def cold_run(path, *arguments):
    """Seconds and peak resident bytes of a Python process."""
    evict(path)
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    status, peak = Path(f"/proc/{process.pid}/status"), 0
    while process.poll() is None:  # rusage would count this process's own peak too
        if found := re.search(r"VmHWM:\s*(\d+)", status.read_text()):
            peak = 1024 * int(found[1])
        time.sleep(0.05)
    assert process.returncode == 0
    return time.perf_counter() - start, peak


def rows(folder, gigabytes):
    path = folder / "line.img"
    write_cube(path, min(gigabytes, shutil.disk_usage(folder).free / 2e9))
    size = f"{path.stat().st_size / 1e9:.0f} GB"
    read = cold_read(path)
    yield [f"One cold read of {size} (ENVI BIL, uint16, {BANDS} bands)", spoken(read), "1", ""]
    scoring = "import sys, levar; print(float(levar.detect(levar.read(sys.argv[1])).score.max()))"
    for name, arguments in [
        ("Scoring it, in a new process", ["-c", scoring, path]),
        (
            "`levar detect`, with objects and export",
            ["-m", "levar", "detect", path, "--out", folder / "out"],
        ),
    ]:
        seconds, resident = cold_run(path, *arguments)
        yield [name, spoken(seconds), f"{seconds / read:.2f}", f"{resident / 1e9:.2f} GB"]
