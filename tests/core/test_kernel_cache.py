"""Compiled kernels are kept between runs, but never past a change in what they call."""

import shutil
import subprocess
import sys
from pathlib import Path

import levar

PROBE = """
import numpy as np
from levar.blocks.jit import kernel
from levar.engine.lanes import load, smaller, store

@kernel
def least(a, b):
    store(a, 0, smaller(load(a, 0), load(b, 0)))

values = np.full(64, 1.0)
least(values, np.full(64, 2.0))
print(values[0], len(least.stats.cache_hits))
"""


def test_an_upgrade_of_the_engine_reaches_kernels_whose_own_file_is_unchanged(tmp_path):
    package = Path(levar.__file__).parent
    shutil.copytree(package, tmp_path / "levar", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "probe.py").write_text(PROBE)

    def value_and_hits():
        return subprocess.check_output([sys.executable, tmp_path / "probe.py"], text=True).split()

    assert value_and_hits() == ["1.0", "0"]
    assert value_and_hits() == ["1.0", "1"]
    lanes = tmp_path / "levar" / "engine" / "lanes.py"
    lanes.write_text(lanes.read_text().replace('_chooser("<")', '_chooser(">")'))
    assert value_and_hits() == ["2.0", "0"]


FULL_DISK = """
import errno
from numba.core.caching import IndexDataCacheFile

def full(*arguments):
    print("full")
    raise OSError(errno.ENOSPC, "No space left on device")

IndexDataCacheFile._open_for_write = full
"""


def test_a_full_cache_folder_means_running_uncached(tmp_path):
    (tmp_path / "probe.py").write_text(FULL_DISK + PROBE)
    printed = subprocess.check_output([sys.executable, tmp_path / "probe.py"], text=True)
    assert printed.split() == ["full", "1.0", "0"]


SHARING = """
from unittest.mock import Mock
import levar.rehearsal as rehearsal

rehearsal.subprocess = Mock()
rehearsal.thread_count = lambda: 2
rehearsal.share_compiling()
"""


def test_only_a_run_that_compiles_starts_the_rehearsal(tmp_path):
    count = "print(rehearsal.subprocess.Popen.call_count)"
    (tmp_path / "probe.py").write_text(SHARING + PROBE + count)
    for expected in "1", "0":
        printed = subprocess.check_output([sys.executable, tmp_path / "probe.py"], text=True)
        assert printed.split()[-1] == expected


def test_the_rehearsal_runs_and_says_nothing():
    command = [sys.executable, "-P", "-m", "levar.rehearsal"]
    assert subprocess.check_output(command, stderr=subprocess.STDOUT) == b""
