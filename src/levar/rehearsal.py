"""Compiling on a second core, the first time after installing.

Numba compiles one kernel at a time. While a run compiles those that it needs first, another process
rehearses the later steps, and leaves their kernels in the cache.
"""

import atexit
import subprocess
import sys
from contextlib import suppress
from functools import cache

from numba.core import event

from levar.blocks.threads import thread_count


class _OnCompile(event.Listener):
    def on_start(self, _: event.Event) -> None:
        _start_rehearsal()

    def on_end(self, _: event.Event) -> None:
        pass


@cache
def share_compiling() -> None:
    """From now on, the first kernel that is not in the cache starts the rehearsal."""
    if thread_count() > 1:
        event.register("numba:compile", _OnCompile())


@cache
def _start_rehearsal() -> None:
    # -P keeps a folder of the user's that is named like a package from being imported.
    command = [sys.executable, "-P", "-m", __name__]
    quiet = subprocess.DEVNULL
    with suppress(OSError):  # the run itself compiles whatever is missing
        process = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)
        atexit.register(process.wait)
        atexit.register(process.terminate)  # the last one registered runs first


def _rehearse() -> None:
    """The AR model of a float32 image, as the default fits it to the brightness; then objects."""
    import numpy as np

    import levar

    image = np.random.default_rng(0).random((32, 32), np.float32)
    recipe = levar.Recipe(detector="ar", repair=False, fill_guard=False, threshold=1.0)
    levar.Analysis.run(image, recipe, truth=image > 0.9).work_out("summary", "curve", "agreement")


if __name__ == "__main__":
    _rehearse()
