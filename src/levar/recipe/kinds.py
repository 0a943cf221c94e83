"""The kinds of value that a setting holds: how each is checked, typed and shown."""

import math
import re
import reprlib
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import groupby, islice
from numbers import Real
from os import PathLike, fspath
from typing import Any

from levar.base.limits import MAX_BANDS, MAX_COLUMNS, as_integer
from levar.recipe.lesson import as_lesson
from levar.recipe.library import as_library
from levar.recipe.normal import as_normal

Check = Callable[[Any, str], Any]

_TO = r"\s*(?:-|\N{EN DASH}|to)\s*"
_AMOUNT = r"(\d+\.?\d*|\.\d+)(?:\s*[nm]m)?"


@dataclass(frozen=True)
class Kind:
    """`check(value, name)` gives plain numbers, text and tuples, or an error that shows the value.

    `parse` and `show` turn typed text into a value and back. `form` is a short example of it, and
    `wanted` says it in words. A control is made from `choices` (value: label), or from the `number`
    type and its `limits`; without those it is a text box. One that is not `typed` has no flag.
    """

    check: Check
    parse: Callable[[str], Any] = str
    form: str = "NAME"
    wanted: str = ""
    show: Callable[[Any], str] = str
    choices: Mapping[str, str] | None = None
    number: type | None = None
    limits: tuple[float, float] = (-math.inf, math.inf)
    typed: bool = True


def plain(value: Any) -> Any:
    """A NumPy scalar as Python's."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


def one_of(choices: Mapping[str, str], besides: str = "") -> Kind:
    def check(value: Any, name: str) -> str:
        if not isinstance(value, str) or value.lower() not in choices:
            *others, last = map(repr, choices)
            raise ValueError(_wrong(name, f"{besides}{', '.join(others)} or {last}", value))
        return value.lower()

    return Kind(check, form="|".join(choices), choices=choices)


def whole(least: int = 0, form: str = "NUMBER") -> Kind:
    check = partial(as_integer, least=least)
    return Kind(check, int, form, "a whole number", number=int, limits=(least, math.inf))


def between(low: float, high: float, form: str) -> Kind:
    check = partial(_number, low=low, high=high)
    return Kind(check, float, form, "a number such as 2.5", number=float, limits=(low, high))


def positive(form: str) -> Kind:
    return Kind(_positive, float, form, "a number such as 2.5", number=float, limits=(0, math.inf))


def ends(meaning: str, form: str, rising: bool = False, zero: bool = False) -> Kind:
    """Two numbers above 0, or from `zero` up, typed as a range."""
    each: Check = partial(_number, low=0) if zero else _positive

    def check(value: Any, name: str) -> tuple[float, ...]:
        pair = _many(value, name, each, range(2, 3), meaning)
        if rising and pair[0] > pair[1]:
            raise ValueError(_wrong(name, meaning, pair))
        return pair

    return Kind(check, _parse_ends, form, f"{meaning}, such as {form}", _show_spans)


def _wrong(name: str, right: str, value: object) -> str:
    return f"{name} must be {right}, not {reprlib.repr(value)}."


def _text(value: Any, name: str) -> str:
    if not isinstance(value, str):
        raise TypeError(_wrong(name, "a name", value))
    return str(value)


def _path(value: Any, name: str) -> str:
    return _text(fspath(value) if isinstance(value, PathLike) else value, name)


def _switch(value: Any, name: str) -> bool:
    if not isinstance(value, bool):
        raise TypeError(_wrong(name, "true or false", value))
    return value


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
    return tuple(each(plain(entry), f"Each entry of {name}") for entry in entries)


def _parse_numbers(text: str) -> int | tuple[int, ...]:
    numbers = tuple(map(int, re.split(r"\s*,\s*|\s+", text.strip())))
    return numbers[0] if len(numbers) == 1 else numbers


def _show_numbers(value: int | tuple[int, ...]) -> str:
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)


def _bands(value: Any, name: str) -> tuple[int, ...]:
    if not _is_many(value):
        return (as_integer(value, name),)
    right = f"a list of 1 to {MAX_BANDS:,} band numbers"
    return tuple(dict.fromkeys(_many(value, name, as_integer, range(1, MAX_BANDS + 1), right)))


def _parse_bands(text: str) -> list[int]:
    bands: list[int] = []
    for piece in re.split(r"[,;\s]+", re.sub(_TO, "-", text).strip(" ,;")):
        first, dash, last = piece.partition("-")
        low, high = sorted((int(first), int(last if dash else first)))
        if low < 0 or high >= MAX_BANDS:
            raise ValueError
        bands += range(low, high + 1)
    return bands


def _show_bands(bands: tuple[int, ...]) -> str:
    groups = groupby(enumerate(bands), key=lambda item: item[1] - item[0])
    runs = ([band for _, band in run] for _, run in groups)
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _wavelengths(value: Any, name: str) -> Any:
    if not _is_many(value):
        return _positive(value, name)
    right = "one wavelength, a (low, high) pair or a list of pairs, in nm"
    pair = ends(right, "", rising=True).check
    entries = _many(value, name, lambda entry, _: entry, range(1, MAX_BANDS + 1), right)
    if not _is_many(entries[0]):
        return pair(entries, name)
    pairs = tuple(pair(entry, name) for entry in entries)
    return pairs[0] if len(pairs) == 1 else pairs


def _parse_ends(text: str) -> tuple[float, float]:
    match = re.fullmatch(rf"{_AMOUNT}(?:{_TO}|\s*,\s*){_AMOUNT}", text.strip())
    if match is None:
        raise ValueError
    return float(match[1]), float(match[2])


def _parse_wavelengths(text: str) -> Any:
    if one := re.fullmatch(_AMOUNT, text.strip()):
        return float(one[1])
    if not re.search(_TO, text):  # "880,950"
        return _parse_ends(text)
    pieces = re.split(r"(?:[,;\s]|nm)+", re.sub(rf"(\s*nm)?{_TO}", "-", text))
    return [_parse_ends(piece) for piece in pieces if piece]


def _show_spans(value: Any) -> str:
    if not isinstance(value, tuple):
        return f"{value:.10g}"
    return (", " if isinstance(value[0], tuple) else "-").join(map(_show_spans, value))


def _order(value: Any, name: str) -> int | tuple[int, ...]:
    if not _is_many(value):
        return _count(value, name)
    order = _many(value, name, as_integer, range(1, 4), "1, 2 or 3 whole numbers")
    if not any(order):
        raise ValueError(_wrong(name, "at least 1 on some axis", order))
    return order[0] if len(order) == 1 else order


_SUPPORTS = one_of({"full": "All around", "causal": "Above and left"}, "a list of offsets or ")


def _support(value: Any, name: str) -> str | tuple[tuple[int, ...], ...]:
    if not _is_many(value):
        return _SUPPORTS.check(value, name)

    def offset(entry: Any, what: str) -> tuple[int, ...]:
        if not _is_many(entry):
            raise TypeError(_wrong(what, "an offset such as (0, -1)", entry))
        return _many(entry, "an offset", _signed, range(2, 4), "2 or 3 whole numbers")

    right = f"a list of 1 to {MAX_COLUMNS:,} offsets"
    offsets = _many(value, name, offset, range(1, MAX_COLUMNS + 1), right)
    if len({len(entry) for entry in offsets}) > 1:
        raise ValueError(_wrong(name, "offsets of one length", offsets))
    return offsets


def _parse_support(text: str) -> Any:
    return text if text.isalpha() else [_parse_numbers(offset) for offset in text.split(";")]


def _show_support(value: Any) -> str:
    return value if isinstance(value, str) else ";".join(map(_show_numbers, value))


def _window(value: Any, name: str) -> tuple[int, ...]:
    right = "two odd sides (inner, outer), the smaller first"
    inner, outer = _many(value, name, _count, range(2, 3), right)
    if inner >= outer or inner % 2 == 0 or outer % 2 == 0:
        raise ValueError(_wrong(name, right, (inner, outer)))
    return inner, outer


_RULES = one_of(dict.fromkeys(["otsu", "f1", "youden"], ""), "a number or ")


def _threshold(value: Any, name: str) -> float | str:
    return _RULES.check(value, name) if isinstance(value, str) else _number(value, name)


def _choice(value: Any, name: str) -> dict[str, float]:
    keys = ("threshold", "images", "marks", "precision", "recall", "by_objects", "left_out")
    if not isinstance(value, Mapping) or value.keys() != set(keys):
        raise ValueError(_wrong(name, "as levar.study wrote it", value))
    return {key: _number(value[key], f"{name}.{key}") for key in keys}


NAME = Kind(_text)
CHOICE = Kind(_choice, typed=False)
LESSON = Kind(as_lesson, typed=False)
LIBRARY = Kind(as_library, typed=False)
NORMAL = Kind(as_normal, typed=False)
PATH = Kind(_path, form="FILE")
SWITCH = Kind(_switch, number=bool)
AXIS = whole(-(2**31), "AXIS")
BANDS = Kind(_bands, _parse_bands, "0-9,20", "band numbers such as 12, or 0-9, 20", _show_bands)
WAVELENGTHS = Kind(
    _wavelengths,
    _parse_wavelengths,
    "880-950",
    "a wavelength in nm such as 900, or ranges such as 450-600, 880-950",
    _show_spans,
)
ORDER = Kind(_order, _parse_numbers, "1|1,2", show=_show_numbers)
SUPPORT = Kind(
    _support, _parse_support, "full|causal", show=_show_support, choices=_SUPPORTS.choices
)
WINDOW = Kind(_window, _parse_numbers, "9,31", show=_show_numbers)
THRESHOLD = Kind(_threshold, lambda text: text if text[:1].isalpha() else float(text), "4.5|otsu")
