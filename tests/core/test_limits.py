"""Input past a limit is refused before anything is read or allocated."""

import subprocess
import sys

import dask.array as da
import numpy as np
import pytest

import levar


def unreadable(shape):
    def fail(block):
        raise AssertionError("The data were read.")

    return da.zeros(shape, chunks=-1).map_blocks(fail, meta=np.empty((0,) * len(shape)))


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((3, 99, 99), {"order": 16}),
        ((3, 99, 99), {"order": 10**12, "detector": "ar3d"}),
        ((3, 99, 99), {"flatten": 1e300}),
        ((3, 99, 99), {"margin": 10**12}),
        ((3, 99, 99), {"detector": "spectral", "target_size": 101}),
        ((3, 99, 99), {"detector": "local-rx", "window": (3, 257)}),
        ((300, 99, 99), {"detector": "var", "components": 300}),
        ((20_000, 9, 9), {}),
        ((1, 10**6, 10**6), {}),
        ((1, 10**5, 10**5), {"method": "approx"}),
        ((1, 10**5, 10**5), {"flatten": 6, "robust_flatten": True}),
        *(((9000, 3000, 3000), {"detector": name}) for name in ("ar3d", "local-rx", "lartvad")),
    ],
)
def test_nothing_is_read(shape, options):
    with pytest.raises(ValueError, match="limit"):
        levar.detect(unreadable(shape), channel_axis=0, **options)


UNDER_A_CAP = """
import resource
import numpy as np
import levar
from levar import detect, roc, segment

def view(*shape):
    return np.broadcast_to(np.uint8(1), shape)

resource.setrlimit(resource.RLIMIT_AS, (2 * 2**30,) * 2)
image, cube = view(10**5, 10**5), view(50, 2000, 2000)
calls = [lambda name=name: detect(image, detector=name) for name in levar.DETECTORS] + [
    lambda: detect(view(16000, 16000)),
    lambda: detect(image, mask=image),
    lambda: detect(image, recipe=levar.PRESETS["Skin"]),
    lambda: detect(view(10**5, 500, 500), stack=True),
    lambda: detect(cube, channel_axis=0, detector="ar3d"),
    lambda: detect(cube, channel_axis=0, detector="rx", flatten=8),
    lambda: detect(cube, channel_axis=0, detector="var", components=50),
    lambda: levar.leverage(view(10**6, 10**6)),
    lambda: levar.leverage(image, 99),
    lambda: segment(image),
    lambda: roc(image, image),
]
for number, call in enumerate(calls):
    try:
        call()
    except ValueError as error:
        assert "limit" in str(error), (number, error)
    else:
        raise AssertionError(number)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_under_a_memory_cap(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # each thread reserves address space
    subprocess.run([sys.executable, "-c", UNDER_A_CAP], check=True, timeout=60)
