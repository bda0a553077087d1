"""The study's five takeaways, each as a rule that its own published figures meet."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import combinations

from zkprof.results import STAGES, Basis, Figure
from zkprof.results.catalogue import OPCODE_SHARES
from zkprof.study.agreement import published_stalls
from zkprof.study.series import AMDAHL, BANDWIDTH, CurveSeries, Figures, published_series

*_, DATA = OPCODE_SHARES
HOT_FUNCTIONS = ("big_integer_share", "memcpy_share", "allocation_share")
Candidates = Mapping[str, Mapping[str, frozenset[str]]]  # for the largest stall, by CPU and stage


class TakeawayVerdict(StrEnum):
    HOLDS = "holds"
    PROBABLY_HOLDS = "probably holds"  # by the central figures, whose bounds overlap
    PROBABLY_DIFFERS = "probably differs"
    DIFFERS = "differs"
    UNCHECKED = "cannot be checked here"


def _widened_bounds(figure: Figure) -> tuple[float, float]:
    """Two modelled figures without a range, such as bandwidths, must be a factor of 2 apart."""
    low, high = figure.bounds
    lacks_range = figure.basis == Basis.MODELLED and figure.low is None
    return (low / math.sqrt(2), high * math.sqrt(2)) if lacks_range else (low, high)


@dataclass(frozen=True)
class Inequality:
    """One comparison of a rule: `greater` must exceed `lesser`, which is a figure or a threshold."""

    greater: Figure
    lesser: Figure | float

    @property
    def is_met(self) -> bool | None:
        """None where the bounds overlap."""
        low, high = _widened_bounds(self.greater)
        floor, ceiling = _widened_bounds(self.lesser) if isinstance(self.lesser, Figure) else (self.lesser, self.lesser)
        return True if low > ceiling else False if high <= floor else None

    @property
    def ratio(self) -> float:
        """Of the central figures."""
        lesser = self.lesser.value if isinstance(self.lesser, Figure) else self.lesser
        return self.greater.value / lesser if lesser else math.inf

    @property
    def margin(self) -> tuple[int, float]:
        """Sorts the comparison that fares worst first."""
        return ([False, None, True].index(self.is_met), self.ratio)


@dataclass(frozen=True)
class Takeaway:
    claim: str
    rule: str
    collector: str  # that gives its figures
    metrics: tuple[str, ...] = ()
    checks: Callable[[Figures], list[Inequality]] = lambda _: []  # It raises KeyError for a figure that is missing.


@dataclass(frozen=True)
class Judgement:
    verdict: TakeawayVerdict
    series: Sequence[CurveSeries] = ()  # what it rests on; none where the run lacks a figure
    checks: Sequence[Inequality] = ()


def _proving_leads(figures: Figures, metric: str) -> list[Inequality]:
    return [Inequality(figures["prove", metric], figures[other, metric]) for other in STAGES if other != "prove"]


def _most_bandwidth(figures: Figures) -> list[Inequality]:
    ours = figures["prove", BANDWIDTH]
    (theirs,) = (each for each in published_series(BANDWIDTH) if each.curve == ours.work.curve)
    return [*_proving_leads(figures, BANDWIDTH), Inequality(ours, theirs.figures["prove", BANDWIDTH].value / 2)]


def _half_as_hot(figures: Figures) -> list[Inequality]:
    (theirs,) = published_series(*HOT_FUNCTIONS)
    return [Inequality(figures[key], each.value / 2) for key, each in theirs.figures.items()]


BOTTLENECK = Takeaway(
    "A stage's bottleneck depends on the CPU.",
    "Some stage has another largest stall on one of the study's CPUs than on another.",
    "trace",
)
BY_FIGURES = (
    Takeaway(
        "Proving asks the most of DRAM, about 25 GB/s.",
        "Its peak bandwidth is above that of every other stage, and more than half of the study's.",
        "trace",
        (BANDWIDTH,),
        _most_bandwidth,
    ),
    Takeaway(
        "Big integers, memcpy and allocation are hot functions.",
        "Each of the five shares of CPU time that the study gives is more than half as large here.",
        "hotspots",
        HOT_FUNCTIONS,
        _half_as_hot,
    ),
    Takeaway(
        "Much of proving moves data.",
        "Over 30% of its instructions do.",
        "trace",
        (DATA,),
        lambda figures: [Inequality(figures["prove", DATA], 0.3)],
    ),
    Takeaway(
        "Proving is the most parallel stage.",
        "Its parallel share in Amdahl's law is above that of every other stage.",
        "scaling",
        (AMDAHL,),
        lambda figures: _proving_leads(figures, AMDAHL),
    ),
)


def verdict_of(checks: Sequence[Inequality]) -> TakeawayVerdict:
    worst = min(checks, key=lambda each: each.margin)
    if worst.is_met is None:
        return TakeawayVerdict.PROBABLY_HOLDS if worst.ratio > 1 else TakeawayVerdict.PROBABLY_DIFFERS
    return TakeawayVerdict.HOLDS if worst.is_met else TakeawayVerdict.DIFFERS


def judge(takeaway: Takeaway, series: Sequence[CurveSeries], target: str = "") -> Judgement:
    """Use the most trusted origin that has all the figures: for the target, or else for one of the study's CPUs."""
    usable: dict[tuple[int, bool, bool, str], list[tuple[CurveSeries, list[Inequality]]]] = {}
    for each in series:
        try:
            checks = takeaway.checks(each.figures)
        except KeyError:
            continue
        rank = (each.origin, each.cpu != target, each.cpu not in published_stalls(), each.cpu)
        usable.setdefault(rank, []).append((each, checks))
    if not usable:
        return Judgement(TakeawayVerdict.UNCHECKED)
    chosen = usable[min(usable)]
    checks = [check for _, of_curve in chosen for check in of_curve]
    return Judgement(verdict_of(checks), [each for each, _ in chosen], checks)


def stages_that_vary(candidates: Candidates) -> list[str]:
    return [
        stage
        for stage in STAGES
        if any(a.isdisjoint(b) for a, b in combinations((of[stage] for of in candidates.values() if stage in of), 2))
    ]


def judge_bottleneck(candidates: Candidates) -> TakeawayVerdict:
    """One stage on two CPUs can show a dependence. Only every stage on all three can show that there is none."""
    if stages_that_vary(candidates):
        return TakeawayVerdict.HOLDS
    cells = [candidates.get(cpu, {}).get(stage, ()) for cpu in published_stalls() for stage in STAGES]
    return TakeawayVerdict.DIFFERS if all(len(each) == 1 for each in cells) else TakeawayVerdict.UNCHECKED
