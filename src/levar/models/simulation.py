"""`levar.simulate`: series and images from a causal autoregressive model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from levar.base.arrays import as_array
from levar.base.limits import as_integer, check_memory
from levar.blocks.jit import kernel
from levar.blocks.threads import run_all
from levar.engine.lanes import LANES, load, multiply_add, repeat, store
from levar.engine.support import Order, offsets_of, orders_of
from levar.models.stability import burn_in, is_stationary

DISTRIBUTIONS = ("D1", "D2", "D3")
_NOISE_BLOCK = 2**17  # has a generator of its own, so that the threads change nothing
_MOST_DRAWS = 20


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """The data, and the model behind them. `offsets` and `coefficients` are as in `fit`."""

    data: np.ndarray
    offsets: np.ndarray
    coefficients: np.ndarray
    sigma: float

    def __repr__(self) -> str:
        size = " x ".join(map(str, self.data.shape))
        return f"<Simulation: {size}, {len(self.offsets)} coefficient(s), sigma {self.sigma:g}>"


def simulate(
    shape: int | Sequence[int],
    order: Order | None = None,
    *,
    coefficients: str | ArrayLike | Mapping[Any, float] = "D1",
    sigma: float = 0.1,
    stationary: bool | None = None,
    rng: np.random.Generator | int | None = None,
) -> Simulation:
    """Generate ``y[p] = sum(phi[k] * y[p + offsets[k]]) + noise``, from the top left onwards.

    Parameters
    ----------
    shape
        A length, for a series, or the shape of an image or volume.
    order
        One number, or one for each axis. It is 1 by default, or what the coefficients imply.
    coefficients
        "D1", "D2" or "D3" of the paper; a list in the order of the causal offsets (lag 1 first
        for a series); or {offset: value}, with no offset above 0.
    sigma
        The standard deviation of the Gaussian noise.
    stationary
        False is the paper's start: the first rows and columns are ``max(row, col)``, counted from
        1, plus noise of variance 1. True runs the model until it has forgotten its start. The
        default is the paper's start for an image, and a stationary one for a series.
    rng
        A seed or generator.

    Raises
    ------
    ValueError
        If the model is explosive, or has a unit root.

    Examples
    --------
    >>> simulate((100, 200), (5, 5), coefficients="D1", rng=0).coefficients.shape
    (35,)
    """
    sides = tuple(as_integer(side, "shape", 1) for side in np.array(shape, object).ravel())
    if not sides or not (isinstance(sigma, Real) and 0 <= sigma < math.inf):
        raise ValueError(
            f"simulate needs a shape and a sigma of 0 or more, not {shape} and {sigma!r}."
        )
    generator = np.random.default_rng(rng)
    offsets, values = _model(coefficients, order, len(sides), generator)
    if not is_stationary(offsets, values):
        raise ValueError(
            "This model is explosive, or has a unit root: its values would grow without bound. "
            f"The sizes of its coefficients sum to {np.abs(values).sum():.4g}; any sum under 1 "
            "is safe."
        )
    reach = -offsets.min(axis=0)
    if (reach >= sides).any():
        raise ValueError(f"shape={shape} must be larger than the order, {tuple(reach.tolist())}.")
    if stationary is None:
        stationary = len(sides) == 1
    margins = (reach + burn_in(offsets, values)) * (reach > 0) if stationary else 0 * reach
    grown = [side + int(margin) for side, margin in zip(sides, margins, strict=True)]
    check_memory(8 * math.prod(grown), "simulate", "a smaller shape or a model that decays faster")

    flat = _noise(math.prod(grown) + LANES, sigma, generator)
    data = flat[:-LANES].reshape(grown)
    if not stationary:
        _start_with_ramps(data, reach, generator)
    _run(flat, data.shape, offsets, values)
    data = np.ascontiguousarray(data[tuple(slice(margin, None) for margin in margins)])
    return Simulation(data, offsets, values, float(sigma))


def _model(
    given: Any, order: Order | None, ndim: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(given, str):
        offsets = offsets_of("causal", 1 if order is None else order, ndim)
        for _ in range(_MOST_DRAWS):  # a draw from D2 is now and then explosive at order 1
            values = _from_distribution(given, offsets, rng)
            if is_stationary(offsets, values):
                break
        return offsets, values
    named = isinstance(given, Mapping)
    listed = np.atleast_1d(list(given.values()) if named else given)
    if not listed.size:
        raise ValueError("coefficients is empty; give at least one, such as [0.5].")
    values = np.array(as_array(listed, "coefficients"), float)
    if named:
        offsets = offsets_of(list(given), 1, ndim)
        within = order is None or (-offsets <= orders_of(order, ndim)).all()
        if (offsets > 0).any() or not within:
            raise ValueError(f"The offsets must run from -order to 0, but are {list(given)}.")
    else:
        implied = len(values) if ndim == 1 else 1
        offsets = offsets_of("causal", implied if order is None else order, ndim)
    if values.shape != (len(offsets),) or not np.isfinite(values).all():
        raise ValueError(
            f"The model needs a list of {len(offsets)} finite coefficients, not {values}."
        )
    return offsets, values


def _from_distribution(name: str, offsets: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    orders = -offsets.min(axis=0)
    total = offsets.sum(axis=1)
    if name == "D1":
        return 0.02 * (-1.0) ** total * total / orders.sum()
    if name == "D2":
        return rng.normal(0, 1 / (5 * orders[orders > 0].prod()), len(offsets))
    if name == "D3":
        return rng.uniform(-0.5, 0.5, len(offsets)) / (orders + 1).prod()
    raise ValueError(f"coefficients must be {', '.join(DISTRIBUTIONS)} or numbers, not {name!r}.")


def _noise(size: int, sigma: float, rng: np.random.Generator) -> np.ndarray:
    noise = np.empty(size)
    seed = int(rng.integers(2**63))

    def fill(start: int) -> None:
        block = noise[start : start + _NOISE_BLOCK]
        np.random.Generator(np.random.SFC64([seed, start])).standard_normal(out=block)
        block *= sigma

    run_all(fill, range(0, size, _NOISE_BLOCK))
    return noise


def _start_with_ramps(data: np.ndarray, reach: np.ndarray, rng: np.random.Generator) -> None:
    for axis, depth in enumerate(reach):
        edge = data[(slice(None),) * axis + (slice(depth),)]
        edge[...] = np.indices(edge.shape).max(axis=0) + 1 + rng.standard_normal(edge.shape)


def _run(flat: np.ndarray, shape: tuple[int, ...], offsets: np.ndarray, phi: np.ndarray) -> None:
    """Turn the noise past the starting rows and columns into the model's values."""
    reach = -offsets.min(axis=0)
    strides = np.cumprod((1, *shape[:0:-1]))[::-1]
    starts = reach[-1:]
    for depth, side, stride in zip(reach[:-1], shape, strides, strict=False):
        starts = np.add.outer(starts, np.arange(depth, side) * stride).ravel()
    steps = offsets @ strides
    rising = np.argsort(steps)
    far = np.count_nonzero(steps <= -LANES)
    _recurse(flat, starts, shape[-1] - reach[-1], steps[rising], phi[rising], far)


@kernel
def _recurse(
    flat: np.ndarray, starts: np.ndarray, length: int, steps: np.ndarray, phi: np.ndarray, far: int
) -> None:
    """The first `far` steps reach behind a whole vector of values, and are added to all at once."""
    sums = np.empty(LANES)
    for start in starts:
        for p in range(start, start + length, LANES):
            vector = load(flat, p)
            for k in range(far):
                vector = multiply_add(repeat(phi[k]), load(flat, p + steps[k]), vector)
            store(sums, 0, vector)
            for i in range(min(LANES, start + length - p)):
                total = sums[i]
                for k in range(np.uintp(far), np.uintp(len(steps))):
                    total += phi[k] * flat[np.uintp(p + i + steps[k])]
                flat[np.uintp(p + i)] = total
