"""Carrying repeated measurements at a few sizes to another size, along a law of growth that is given, not fitted."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean

import numpy as np

from zkprof.results.intervals import Interval, t_quantile

Measured = Mapping[int, Sequence[float]]  # the repeats, by constraint count; all positive
BySize = Callable[[int], float]
FEWEST_SIZES, FEWEST_VALUES = 2, 4
_WIDEST_SPAN = 16


def largest_sizes(measured: Measured) -> Measured:
    """Far smaller sizes take other paths through a library, so they are left out where the rest suffice."""
    near = {size: values for size, values in measured.items() if size * _WIDEST_SPAN >= max(measured)}
    return near if len(near) >= FEWEST_SIZES and sum(map(len, near.values())) >= FEWEST_VALUES else measured


def scaled(measured: Measured, law: BySize, constraints: int) -> Interval:
    """Fit `fixed + speed × law`, with a fixed part of at least 0. If the law is flat, that is the mean.

    Beyond the largest size the speed is that size's own, since a law errs more the farther two sizes are apart.
    """
    means = {size: fmean(values) for size, values in measured.items()}
    sizes = [size for size, values in measured.items() for _ in values]
    work = {size: law(size) for size in (*measured, constraints)}
    # Noise is taken to be relative, so each value is divided by the mean at its size.
    relative = np.array([value / means[size] for size, values in measured.items() for value in values])
    columns = 2 if len({work[size] for size in measured}) > 1 else 1
    design = np.array([[1 / means[size], work[size] / means[size]][:columns] for size in sizes])
    target = np.array([1, work[constraints]][:columns])
    line = np.linalg.lstsq(design, relative, rcond=None)[0]
    variance = _variance(sizes, design @ line - relative, columns)
    margin = t_quantile(len(sizes) - columns) * math.sqrt(variance * target @ np.linalg.inv(design.T @ design) @ target)
    value = free = float(target @ line)
    if line[0] < 0:
        value = float(target[1] * (design[:, 1] @ relative) / (design[:, 1] @ design[:, 1]))
    largest, fixed = max(measured), max(float(line[0]), 0)
    if columns == 2 and work[constraints] > work[largest] > 0 and min(line[1], means[largest] - fixed) > 0:
        value = fixed + (means[largest] - fixed) * work[constraints] / work[largest]
    return Interval(value, min(value, free - margin), max(value, free + margin))


def shifted(measured: Measured, law: BySize, constraints: int) -> Interval:
    """Fit `fixed + law`, for a law that is known in its own unit."""
    sizes = [size for size, values in measured.items() for _ in values]
    offsets = np.array([value - law(size) for size, values in measured.items() for value in values])
    margin = t_quantile(len(sizes) - 1) * math.sqrt(_variance(sizes, offsets - offsets.mean(), 1) / len(sizes))
    value = law(constraints) + float(offsets.mean())
    return Interval(value, value - margin, value + margin)


def _variance(sizes: Sequence[int], residuals: np.ndarray, parameters: int) -> float:
    """Consecutive repeats have correlated noise, so take the variance between sizes where that is larger."""
    of_all = float(residuals @ residuals) / (len(sizes) - parameters)
    by_size = [residuals[np.array(sizes) == size] for size in set(sizes)]
    if len(by_size) <= parameters:
        return of_all
    return max(of_all, sum(len(each) * float(each.mean()) ** 2 for each in by_size) / (len(by_size) - parameters))


def widened(interval: Interval, uncertainties: Iterable[float]) -> Interval:
    """Add independent uncertainties in quadrature. Each is the logarithm of a factor either way."""
    value, low, high = interval
    assert low is not None and high is not None
    total = math.hypot(*uncertainties)
    below, above = value * (1 - math.exp(-total)), value * (math.exp(total) - 1)
    return Interval(value, value - math.hypot(value - low, below), value + math.hypot(high - value, above))
