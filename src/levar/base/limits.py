"""The stated limits. Input past one is refused before anything is allocated."""

import math
import operator
import sys

MAX_OFFSETS = 1024  # neighbours in a support: order 15 in an image
MAX_COLUMNS = 2048  # neighbours times channels in one model
MAX_TARGET_SIZE = 100  # in pixels, for the spectral detector
MAX_WINDOW = 255  # the outer side of local-rx's ring
MAX_FLATTEN = 1000  # in pixels
MAX_MARGIN = 1000
MAX_BANDS = 16384
MAX_PIXELS = 2**36  # 262144 x 262144
MAX_SIDE = 2**22 - 4  # for objects: a pixel's position is one integer
MAX_PLANES = 2**18

# A method that cannot work block by block refuses to use more memory than this share.
MEMORY_SHARE = 0.5

# Files and results larger than this stay on disk, and are read block by block.
LAZY_BYTES = 512 * 2**20


def as_integer(value: object, name: str, least: int = 0) -> int:
    """`value` as a whole number of at least `least`."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    number = operator.index(value)
    if number < least:
        raise ValueError(f"{name} must be at least {least}, not {number}.")
    return number


def check_size(bands: int, grid: tuple[int, ...], what: str = "The image") -> None:
    """Refuse a size that no real image has, such as one claimed by a damaged header."""
    if bands > MAX_BANDS:
        raise ValueError(f"{what} has {bands:,} bands; the limit is {MAX_BANDS:,}.")
    if math.prod(grid) > MAX_PIXELS:
        size = " x ".join(f"{side:,}" for side in grid)
        raise ValueError(f"{what} is {size} pixels; the limit is {MAX_PIXELS:,} pixels in all.")


def check_memory(needed: float, method: str, instead: str) -> None:
    """Refuse work that must hold `needed` bytes at once, and name what to use `instead`."""
    if needed < 64 * 2**20:  # not worth the import
        return
    allowed = MEMORY_SHARE * _memory()
    if needed > allowed:
        raise ValueError(
            f"{method} cannot work block by block: it would need {needed / 1e9:,.1f} GB of "
            f"memory here, and the limit is {allowed / 1e9:,.1f} GB. Use {instead}."
        )


def check_result(needed: float) -> None:
    """Refuse an array in memory, such as a broadcast view, whose result would not fit beside it."""
    if needed > 2 * LAZY_BYTES:  # below that, the check would take longer than the work
        check_memory(needed, "An array in memory", "a Dask array, a file, or a smaller image")


def _memory() -> float:
    from distributed.system import MEMORY_LIMIT  # knows of cgroups, but not of `ulimit -v`

    return min(MEMORY_LIMIT, _address_space())


def _address_space() -> float:
    if sys.platform == "win32":
        return math.inf
    import resource

    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    return math.inf if cap == resource.RLIM_INFINITY else cap
