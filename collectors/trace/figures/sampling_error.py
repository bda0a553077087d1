"""From a sample's groups to a total, with its 95% interval (the method of random groups)."""

import math
from collections.abc import Sequence

from zkprof.results.intervals import Interval, t_quantile

_FEWEST_GROUPS = 8
# With fewer slices, a burst of misses may fall between them all, and the interval would not show it.
_FEWEST_SLICES = 48
SLICE, _UNWEIGHTED_SLICE = 2**16, 2**19  # their counted instructions
_RULE_OF_THREE = 3  # With no event seen, so many could have been expected.


def from_pages(groups: Sequence[int], sampling: int) -> Interval:
    if sampling == 1:
        return Interval(sum(groups))
    mean = sum(groups) / len(groups)
    return _scaled(sum(groups), [count - mean for count in groups], sampling, 1 / sampling)


def from_slices(
    groups: Sequence[int], counted: Sequence[int], instructions: int, unweighted: int | None = None, sampling: int = 1
) -> Interval | None:
    """Scale by instructions. None where too few slices were chosen to tell the error.

    `sampling` is that of the pages, if the groups have counts from those too.
    """
    if sampling == 1 and sum(counted) == instructions and unweighted is not None and unweighted >= instructions:
        return Interval(sum(groups))
    seen = [(count, length) for count, length in zip(groups, counted, strict=True) if length]
    simulated, size = (sum(counted), _UNWEIGHTED_SLICE) if unweighted is None else (unweighted, SLICE)
    if len(seen) < _FEWEST_GROUPS or simulated < min(_FEWEST_SLICES * size, instructions / 2):
        return None
    rate = sum(groups) / sum(counted)
    residuals = [count - rate * length for count, length in seen]
    return _scaled(sum(groups), residuals, instructions / sum(counted), min(simulated / instructions, 1 / sampling))


def _scaled(count: int, residuals: Sequence[float], factor: float, share: float) -> Interval:
    """`share` is how much of the whole the sample is."""
    groups = len(residuals)
    variance = math.fsum(each**2 for each in residuals) * groups / (groups - 1) * max(1 - share, 0)
    margin = t_quantile(groups - 1) * math.sqrt(variance) if count else _RULE_OF_THREE / (share * factor)
    return Interval(count * factor, max(count - margin, 0) * factor, (count + margin) * factor)


def times(interval: Interval, factor: float) -> Interval:
    return Interval(interval.value * factor, *(None if end is None else end * factor for end in interval[1:]))
