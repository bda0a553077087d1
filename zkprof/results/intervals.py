"""95% t-intervals, by the delta method and Welch's rule where several means are combined.

With three repeats, a bootstrap interval would cover the true mean only 75% of the time.
"""

import math
from collections.abc import Sequence
from functools import cache
from statistics import fmean
from typing import NamedTuple

Z_95 = 1.959964  # the standard errors on each side, for a large sample
_NO_VARIANCE = 1e-30


class Interval(NamedTuple):
    value: float
    low: float | None = None  # None where one repeat leaves the spread unknown
    high: float | None = None


@cache
def t_quantile(degrees_of_freedom: float) -> float:
    from scipy.special import stdtrit  # Slow to import, and most commands never need it.

    return float(stdtrit(degrees_of_freedom, 0.975))


class Mean(NamedTuple):
    value: float
    variance: float | None = None  # of the mean; None where one repeat leaves it unknown
    freedom: float = 0  # degrees of freedom

    @classmethod
    def of(cls, values: Sequence[float]) -> "Mean":
        mean, freedom = fmean(values), len(values) - 1
        if not freedom:
            return cls(mean)
        return cls(mean, math.fsum((each - mean) ** 2 for each in values) / freedom / len(values), freedom)

    @classmethod
    def from_bounds(cls, value: float, low: float, high: float, freedom: float) -> "Mean":
        return cls(value, ((high - low) / 2 / t_quantile(freedom)) ** 2, freedom)

    @property
    def margin(self) -> float | None:
        return self.variance and t_quantile(round(self.freedom, 2)) * math.sqrt(self.variance)

    @property
    def interval(self) -> Interval:
        margin = self.margin
        return (
            Interval(self.value) if margin is None else Interval(self.value, self.value - margin, self.value + margin)
        )


def _with_errors_of(value: float, terms: Sequence[Mean]) -> Mean:
    """Give `value` the variance of a sum of independent means."""
    known = [(each.variance, each.freedom) for each in terms if each.variance is not None]
    if len(known) < len(terms):
        return Mean(value)
    variance = sum(part for part, _ in known)
    if variance < _NO_VARIANCE:
        return Mean(value, 0, 1)
    return Mean(value, variance, variance**2 / sum(part**2 / freedom for part, freedom in known))


def _with_relative_error(above: Sequence[Mean], below: Sequence[Mean]) -> Mean:
    """Return the ratio, with the variance of its logarithm."""
    value = math.prod(each.value for each in above) / math.prod(each.value for each in below)
    return _with_errors_of(
        value, [Mean(1, e.variance and e.variance / e.value**2, e.freedom) for e in (*above, *below)]
    )


def ratio_of_means(above: Sequence[Mean], below: Sequence[Mean] = ()) -> Interval:
    """The product of some positive, independent means over that of others, with an interval on its logarithm."""
    ratio = _with_relative_error(above, below)
    if (margin := ratio.margin) is None:
        return Interval(ratio.value)
    return Interval(ratio.value, ratio.value / math.exp(margin), ratio.value * math.exp(margin))


def mean_interval(values: Sequence[float]) -> Interval:
    return Mean.of(values).interval


def ratio_interval(above: Sequence[float], below: Sequence[float]) -> Interval:
    return ratio_of_means([Mean.of(above)], [Mean.of(below)])


def p_value_of_increase(before: Mean, after: Mean) -> float | None:
    """One-sided, from the test whose interval `ratio_of_means` gives."""
    from scipy.special import stdtr

    ratio, variance, freedom = _with_relative_error([before], [after])
    if variance is None:
        return None
    return float(stdtr(freedom, math.log(ratio) / math.sqrt(variance)) if variance else ratio >= 1)


def saved_share(before: Sequence[float], wholes: Sequence[float], after: Sequence[float]) -> Interval:
    """How much a part shrank, as a share of the whole before. `before` and `wholes` are of the same repeats."""
    whole = fmean(wholes)
    share = (fmean(before) - fmean(after)) / whole
    residuals = [(part - share * its_whole) / whole for part, its_whole in zip(before, wholes, strict=True)]
    return _with_errors_of(share, [Mean.of(residuals), Mean.of([part / whole for part in after])]).interval
