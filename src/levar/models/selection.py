"""`levar.select_order`: every order up to a maximum, from one factor."""

import math
from dataclasses import dataclass, replace

import numpy as np

from levar.base.arrays import Array
from levar.base.progress import Progress, in_turn, reports_progress
from levar.blocks.chunks import in_memory
from levar.blocks.field import Field
from levar.engine.approx import name_unused_sample
from levar.engine.factor import RANK_TOLERANCE, Factor
from levar.engine.gram import NothingToFitError
from levar.engine.leverage import field_of
from levar.engine.rows import Design
from levar.engine.support import Order, Support, offsets_of, orders_of
from levar.models.draws import Estimator, factor_of_sample
from levar.models.fitting import modelled_array
from levar.models.model import order_text
from levar.models.regression import Chain, check_enough, criteria, factored, root_of, with_response
from levar.scene import Scene

CRITERIA = ("bic", "aic", "mse")
_PROBED_VALUES = 2**12  # looked at to find where the valid pixels lie


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """The best order, and how every order did.

    Attributes
    ----------
    order
        One number an axis. All zeros means that no neighbour helps.
    table
        A structured array with one row an order: `order`, `coefficients` (how many),
        `noise_variance`, `aic`, `bic` and, if that is the criterion, `mse`.
    scores
        The criterion as a picture: ``scores[p, q]``. Lower is better.
    count
        The pixels on which all orders were compared.
    """

    order: tuple[int, ...]
    criterion: str
    table: np.ndarray
    scores: np.ndarray
    count: int

    @property
    def standing(self) -> np.ndarray:
        """`scores` from 0 (best) to 1 (worst) by rank, which shows even small differences."""
        distinct, ranks = np.unique(self.scores, return_inverse=True)
        return ranks.reshape(self.scores.shape) / max(len(distinct) - 1, 1)

    def remarks(self) -> list[str]:
        if not any(self.order):
            return ["No neighbour helps to predict a value: the data look like pure noise."]
        if any(0 < p == side - 1 for p, side in zip(self.order, self.scores.shape, strict=True)):
            return ["That is the highest order tried; a higher one may fit better still."]
        return []

    def summary(self, rows: int = 5) -> str:
        """The choice and the `rows` best orders, as text."""
        name = self.criterion.upper()
        highest = order_text(tuple(side - 1 for side in self.scores.shape))
        best = self.table[_ranking(self.table, self.criterion)[:rows]]
        return "\n".join(
            [
                f"{name} chooses order {order_text(self.order)}, of all up to {highest}, "
                f"on {self.count:,} values",
                *self.remarks(),
                "",
                f"{'order':>10}{'coefficients':>14}{'noise variance':>16}{name:>18}",
                *(
                    f"{order_text(tuple(row['order'].tolist())):>10}{row['coefficients']:>14}"
                    f"{row['noise_variance']:>16.6g}{row[self.criterion]:>18.9g}"
                    for row in best
                ),
            ]
        )

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        return f"<Selection: order {order_text(self.order)} by {self.criterion.upper()}>"


@reports_progress
def select_order(
    array: Array | Scene,
    max_order: Order = 7,
    *,
    support: Support = "causal",
    criterion: str = "bic",
    method: str = "ols",
    mask: Array | None = None,
    sample_size: int | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    rng: np.random.Generator | int | None = None,
    progress: Progress | None = None,
) -> Selection:
    """Compare every order up to `max_order` on the same pixels, in one pass.

    Parameters
    ----------
    criterion
        "bic", "aic", or "mse": each half of the pixels is predicted by a fit to the other half.
    method
        "ols" compares on all the pixels that the highest order fits. With "uniform", "exact" or
        "approx" the offsets are taken shell by shell, a sample is drawn after each shell by the
        leverage so far, and the orders are compared on all these samples together.

    The other parameters are those of `fit`.

    Examples
    --------
    >>> import levar
    >>> image = levar.simulate((300, 300), (1, 3), coefficients="D3", rng=0).data
    >>> select_order(image, (4, 4)).order
    (1, 3)
    """
    estimator = Estimator(method, sample_size, epsilon, delta, rng)
    if criterion not in CRITERIA:
        raise ValueError(f"criterion must be one of {', '.join(CRITERIA)}, not {criterion!r}.")
    if method == "ols":
        name_unused_sample(method, sample_size=sample_size, epsilon=epsilon)
    array = modelled_array(array, estimator)
    highest = orders_of(max_order, len(array.shape), "max_order")
    offsets = _by_shell(offsets_of(support, highest, len(array.shape)), highest)
    design = with_response(field_of(array, mask), offsets)
    parts = _factors(design, estimator, criterion == "mse")
    count = sum(factor.count for factor in parts)
    check_enough(count, len(offsets))
    shape = tuple((np.abs(offsets).max(axis=0) + 1).tolist())
    table = _table(parts, np.abs(offsets), shape)
    best = table["order"][_ranking(table, criterion)[0]]
    return Selection(tuple(best.tolist()), criterion, table, table[criterion].reshape(shape), count)


def _by_shell(offsets: np.ndarray, highest: tuple[int, ...]) -> np.ndarray:
    within = offsets[(np.abs(offsets) <= highest).all(axis=1)]
    if not len(within):
        raise ValueError(f"No offset of the support lies within max_order={highest}.")
    return within[np.argsort(np.abs(within).max(axis=1), kind="stable")]


def _factors(design: Design, estimator: Estimator, halved: bool) -> list[Factor]:
    """The factor of the pixels to compare on, or that of each half of them."""
    if estimator.method != "ols":
        shells = np.abs(design.offsets[:-1]).max(axis=1)
        ends = np.searchsorted(shells, np.unique(shells), side="right").tolist()
        sampler, positions = estimator.sample(design, ends)
        halves = [positions[::2].copy(), positions[1::2].copy()] if halved else [positions]
        check_enough(len(halves[-1]), design.width - 1)
        return [factor_of_sample(sampler, half) for half in halves]
    if not halved:
        return [factored(design)]
    first, second = _halves(design)
    factors = [factored(first), factored(second)]
    check_enough(min(factor.count for factor in factors), design.width - 1)
    return factors


def _halves(design: Design) -> list[Design]:
    """Two windows that share out the fitted pixels, cut across the longest axis."""
    field = design.source
    axis = int(np.argmax(np.subtract(field.shape, np.ptp(design.offsets, axis=0))))
    before = -design.offsets[:, axis].min()
    after = design.offsets[:, axis].max()
    if field.shape[axis] - before - after < 2:
        raise NothingToFitError(
            f"Data of shape {field.shape} are too few to hold any out. Lower max_order."
        )
    middle = _middle(field, axis) + (before - after) // 2
    cut = np.clip(middle, before + 1, field.shape[axis] - after - 1)
    sides = (slice(cut + after), slice(cut - before, None))
    return [replace(design, source=_part_of(field, (slice(None),) * axis + (s,))) for s in sides]


def _middle(field: Field, axis: int) -> int:
    """Where along `axis` about half of the valid pixels have gone by."""
    side = _PROBED_VALUES ** (1 / len(field.shape))
    steps = [math.ceil(length / side) for length in field.shape]
    probe = _part_of(field, tuple(slice(None, None, step) for step in steps))
    places = np.nonzero(np.isfinite(in_memory(probe).floats()[0]))[axis]
    return round(np.median(places) * steps[axis]) if len(places) else field.shape[axis] // 2


def _part_of(field: Field, window: tuple[slice, ...]) -> Field:
    """As `Field.window`, but what is on disk stays there."""
    mask = None if field.mask is None else field.mask[window]
    return replace(field, data=field.data[(slice(None), *window)], mask=mask)


def _table(parts: list[Factor], reach: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    roots = np.array([root_of(factor) for factor in parts])
    unit = float(np.abs(roots).max()) or 1.0  # keeps the squares within range
    roots /= unit
    whole = np.vstack(list(roots))
    halved = len(parts) == 2
    sizes = np.empty(shape, np.int64)
    ranks = np.empty(shape, np.int64)
    squares = np.empty(shape)
    errors = np.zeros(shape)
    # Orders that differ only on the last axis are nested, so one factorisation serves them all.
    by_last_axis = np.argsort(reach[:, -1], kind="stable")
    for lead in in_turn(list(np.ndindex(shape[:-1]))):
        columns = by_last_axis[(reach[by_last_axis, :-1] <= lead).all(axis=1)]
        sizes[lead] = lengths = np.searchsorted(reach[columns, -1], range(shape[-1]), side="right")
        chain = Chain(whole, columns)
        ranks[lead] = chain.ranks[lengths]
        squares[lead] = chain.squares()[lengths]
        for fitted, held_out in (roots, roots[::-1]) if halved else ():
            errors[lead] += Chain(fitted, columns).squares_on(held_out, lengths)

    count = sum(factor.count for factor in parts)
    # All perfect fits tie, whatever their rounding noise, and then the smallest wins.
    variance, mse = (np.maximum(each, RANK_TOLERANCE**2) / count for each in (squares, errors))
    aic, bic = criteria(np.log(variance) + 2 * math.log(unit), ranks, count)
    with np.errstate(over="ignore"):
        values = {"noise_variance": variance * unit * unit, "aic": aic, "bic": bic}
        values |= {"mse": mse * unit * unit} if halved else {}
    layout = [("order", np.int64, (len(shape),)), ("coefficients", np.int64)]
    table = np.empty(sizes.size, [*layout, *((name, float) for name in values)])
    table["order"] = np.indices(shape).reshape(len(shape), -1).T
    for name, picture in {"coefficients": sizes, **values}.items():
        table[name] = picture.ravel()
    return table


def _ranking(table: np.ndarray, criterion: str) -> np.ndarray:
    return np.lexsort((table["coefficients"], table[criterion]))
