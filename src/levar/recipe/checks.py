"""What each setting of a recipe may hold."""

import math
import reprlib
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np

from levar.base.arrays import as_integer
from levar.base.limits import MAX_BANDS, MAX_COLUMNS

Check = Callable[[Any, str], Any]


def checked(name: str, value: Any) -> Any:
    """The value of setting `name` as plain numbers, text and tuples, or an error that shows it."""
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.ndim == 0):
        value = value.item()
    return _CHECKS[name](value, name) if name in _CHECKS else value


def refuse_unknown(names: Iterable[str], known: Collection[str]) -> None:
    """Name the first of `names` that is no setting, and the setting that was probably meant."""
    for name in names:
        if name not in known:
            from difflib import get_close_matches

            close = get_close_matches(name.lower(), known, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"There are: {', '.join(known)}."
            raise ValueError(f"There is no setting {name!r}. {hint}")


def _wrong(name: str, right: str, value: object) -> str:
    return f"{name} must be {right}, not {reprlib.repr(value)}."


def _text(value: Any, name: str) -> str:
    if not isinstance(value, str):
        raise TypeError(_wrong(name, "a name", value))
    return str(value)


def _flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool):
        raise TypeError(_wrong(name, "true or false", value))
    return value


def _one_of(*choices: str, besides: str = "") -> Check:
    def check(value: Any, name: str) -> str:
        if not isinstance(value, str) or value.lower() not in choices:
            raise ValueError(_wrong(name, besides + " or ".join(map(repr, choices)), value))
        return value.lower()

    return check


def _number(value: Any, name: str, low: float = -math.inf, high: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(_wrong(name, "a number", value))
    if not abs(value) <= sys.float_info.max:  # type: ignore[operator]
        raise ValueError(_wrong(name, "a finite number", value))
    if not low <= float(value) <= high:
        raise ValueError(_wrong(name, f"from {low:g} to {high:g}", value))
    return float(value)


def _positive(value: Any, name: str) -> float:
    if _number(value, name) <= 0:
        raise ValueError(_wrong(name, "above 0", value))
    return float(value)


_signed = partial(as_integer, least=-(2**31))
_count = partial(as_integer, least=1)


def _is_many(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def _many(value: Any, name: str, each: Check, sizes: range, right: str) -> tuple[Any, ...]:
    """The checked entries of a list whose length is in `sizes`."""
    if not _is_many(value):
        raise TypeError(_wrong(name, right, value))
    entries = list(islice(value, sizes.stop))  # a range may be endless
    if len(entries) not in sizes:
        raise ValueError(_wrong(name, right, value))
    plain = (entry.item() if isinstance(entry, np.generic) else entry for entry in entries)
    return tuple(each(entry, f"Each entry of {name}") for entry in plain)


def _bands(value: Any, name: str) -> tuple[int, ...]:
    if not _is_many(value):
        return (as_integer(value, name),)
    right = f"a list of 1 to {MAX_BANDS:,} band numbers"
    return tuple(dict.fromkeys(_many(value, name, as_integer, range(1, MAX_BANDS + 1), right)))


def _wavelength_range(value: Any, name: str) -> tuple[float, ...]:
    right = "the wavelengths of the first and the last band, in nm"
    return _many(value, name, _positive, range(2, 3), right)


def _wavelengths(value: Any, name: str) -> float | tuple[float, ...]:
    if not _is_many(value):
        return _positive(value, name)
    right = "one wavelength or a (low, high) pair, in nm"
    pair = _many(value, name, _positive, range(2, 3), right)
    if pair[0] > pair[1]:
        raise ValueError(_wrong(name, right, pair))
    return pair


def _order(value: Any, name: str) -> int | tuple[int, ...]:
    if not _is_many(value):
        return _count(value, name)
    order = _many(value, name, as_integer, range(1, 4), "1, 2 or 3 whole numbers")
    if not any(order):
        raise ValueError(_wrong(name, "at least 1 on some axis", order))
    return order[0] if len(order) == 1 else order


def _support(value: Any, name: str) -> str | tuple[tuple[int, ...], ...]:
    if not _is_many(value):
        return _one_of("full", "causal", besides="a list of offsets or ")(value, name)

    def offset(entry: Any, what: str) -> tuple[int, ...]:
        if not _is_many(entry):
            raise TypeError(_wrong(what, "an offset such as (0, -1)", entry))
        return _many(entry, "an offset", _signed, range(2, 4), "2 or 3 whole numbers")

    right = f"a list of 1 to {MAX_COLUMNS:,} offsets"
    offsets = _many(value, name, offset, range(1, MAX_COLUMNS + 1), right)
    if len({len(entry) for entry in offsets}) > 1:
        raise ValueError(_wrong(name, "offsets of one length", offsets))
    return offsets


def _window(value: Any, name: str) -> tuple[int, ...]:
    right = "two odd sides (inner, outer), the smaller first"
    inner, outer = _many(value, name, _count, range(2, 3), right)
    if inner >= outer or inner % 2 == 0 or outer % 2 == 0:
        raise ValueError(_wrong(name, right, (inner, outer)))
    return inner, outer


def _threshold(value: Any, name: str) -> float | str:
    if isinstance(value, str):
        return _one_of("otsu", "f1", "youden", besides="a number or ")(value, name)
    return _number(value, name)


_CHECKS: dict[str, Check] = {
    "variable": _text,
    "truth_variable": _text,
    "channel_axis": _signed,
    "wavelength_range": _wavelength_range,
    "bands": _bands,
    "wavelengths": _wavelengths,
    "wavelengths_optional": _flag,
    "stack": _flag,
    "region": _one_of("all", "foreground"),
    "margin": as_integer,
    "flatten": _positive,
    "robust_flatten": _flag,
    "fill_guard": _flag,
    "detector": _text,  # the table of detectors knows the names
    "order": _order,
    "support": _support,
    "method": _one_of("exact", "approx"),
    "sample_size": _count,
    "seed": as_integer,
    "hot_pixel_guard": _flag,
    "components": _count,
    "window": _window,
    "target_size": _count,
    "denoise": _one_of("gaussian", "median", "nl-means"),
    "scaling": _one_of("mean", "unit"),
    "threshold": _threshold,
    "percentile": partial(_number, low=0, high=100),
    "false_alarm_rate": partial(_number, low=0, high=1),
    "min_area": as_integer,
    "max_area": _count,
    "fill_holes": _flag,
}
