"""The samples of the three sampled estimators: without replacement, and not weighted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from levar.base.limits import check_memory
from levar.blocks.chunks import in_memory
from levar.blocks.field import Field
from levar.engine.approx import Sampler, sample_size_for, sample_size_from
from levar.engine.factor import Factor
from levar.engine.products import Weights
from levar.engine.rows import Design
from levar.models.regression import check_enough, factored

METHODS = ("ols", "uniform", "exact", "approx")
DEFAULT_DELTA = 0.1

_BYTES_A_PIXEL = 24  # the data as read, their float64 copy, the scores and the flags


@dataclass(frozen=True)
class Estimator:
    """A method, with what the user said about its sample."""

    method: str
    sample_size: int | None = None
    epsilon: float | None = None
    delta: float | None = None
    rng: np.random.Generator | int | None = None

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise ValueError(f"method must be one of {', '.join(METHODS)}, not {self.method!r}.")
        if self.sample_size is not None and self.epsilon is not None:
            raise ValueError(
                f"Give only one of sample_size={self.sample_size} and epsilon={self.epsilon}."
            )
        if self.delta is not None and self.epsilon is None:
            raise ValueError(f"delta={self.delta} needs an epsilon, the error that it bounds.")

    def check_fits(self, field: Field) -> None:
        """Sampling holds the data in memory."""
        if self.method != "ols":
            check_memory(_BYTES_A_PIXEL * field.pixels, f'method="{self.method}"', 'method="ols"')

    def size(self, count: int, coefficients: int) -> int:
        requested = self.sample_size
        if self.epsilon is not None:
            delta = DEFAULT_DELTA if self.delta is None else self.delta
            requested = max(sample_size_from(self.epsilon, delta, coefficients), 10 * coefficients)
        return sample_size_for(requested, count, coefficients)

    def sample(self, design: Design, ends: Sequence[int]) -> tuple[Sampler, np.ndarray]:
        """Draw a sample by the leverage of the columns before each of `ends`, and pool them."""
        coefficients = design.width - 1
        self.size(coefficients + 1, coefficients)  # a bad size is refused before any work
        self.check_fits(design.source)
        rng = np.random.default_rng(self.rng)
        design = replace(design, source=in_memory(design.source))
        exact = factored(design)
        check_enough(exact.count, coefficients)
        sampler = Sampler(design, exact, rng)
        draw = _DRAWS[self.method] if exact.kept[:-1].any() else _uniformly
        samples = draw(sampler, ends, self.size(exact.count, coefficients))
        positions = np.sort(np.concatenate(list(samples)))
        return sampler, positions[np.diff(positions, prepend=-1) > 0]


def factor_of_sample(sampler: Sampler, positions: np.ndarray) -> Factor:
    factor = sampler.regress(np.arange(len(sampler.exact.kept)), positions)
    return replace(factor, scale=sampler.exact.scale)


def _uniformly(sampler: Sampler, ends: Sequence[int], size: int) -> Iterator[np.ndarray]:
    constant = np.append(np.zeros(len(sampler.exact.kept)), 1.0)
    sampler.running.add_squares(constant)
    return (sampler.running.draw(size) for _ in ends)


def _by_exact_leverage(sampler: Sampler, ends: Sequence[int], size: int) -> Iterator[np.ndarray]:
    weights = sampler.exact.weights
    kept = sampler.exact.kept
    for start, end in zip([0, *ends], ends, strict=False):
        if kept[start:end].any():
            sampler.running.add_norms(Weights(weights[start:end][kept[start:end]]))
        yield sampler.running.draw(size)


def _by_approximate_leverage(
    sampler: Sampler, ends: Sequence[int], size: int
) -> Iterator[np.ndarray]:
    """Algorithm 1 draws each column's sample by the leverage of the columns before it."""
    waiting = list(ends)
    for step in sampler.steps(size):
        if step.column >= waiting[0]:
            yield step.positions
            waiting = [end for end in waiting if end > step.column]
        if not waiting:
            return
    yield sampler.running.draw(size)  # the last columns were dependent, and took no step


_DRAWS = {"uniform": _uniformly, "exact": _by_exact_leverage, "approx": _by_approximate_leverage}
