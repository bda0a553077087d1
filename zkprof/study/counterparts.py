"""Our figures for a table of the reference study, from any work that is like its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from zkprof.analysis.derived.scaling import ALL_THREADS
from zkprof.analysis.modelled import largest_share
from zkprof.results import STAGES, Caveat, Figure, Results, Scope, Tool, Work, evolve, grouped
from zkprof.results.catalogue import LLC_MPKI, STALLS
from zkprof.study.reference import DOMINANT, is_like_the_study, reference_study
from zkprof.study.series import AMDAHL, GUSTAFSON, STUDY_BASE, is_crowded, mean_of, parallel_share, sizes_of

TIME_SHARE = "time_share"
_UNCLEAR = "inside the model's range, another stall may be the largest"


@dataclass(frozen=True)
class Counterpart:
    """One CPU on one curve. Each stage is aggregated over the sizes as the study aggregates its own."""

    metric: str
    sizes: tuple[int, ...]
    is_complete: bool  # Every stage ran at every size.
    stages: dict[str, Figure]

    @property
    def first(self) -> Figure:
        return next(iter(self.stages.values()))


def counterparts(
    results: Results, metric: str, is_wanted: Callable[[Work], bool] = lambda _: True
) -> list[Counterpart]:
    """The study measured whole processes. Its own circuit and witness are preferred where the run has them."""
    study = reference_study()
    figures = [each for each in _figures_for(results, metric) if is_wanted(each.work) and not each.on_little_cores]
    figures = [each for each in figures if not is_crowded(each)]
    ours = [
        each for each in figures if is_like_the_study(each.work) and each.scope == Scope.PROCESS and not each.kernel
    ]

    def suitability(series: list[Figure]) -> tuple[int, bool, bool, int]:
        work, stages = series[0].work, {each.stage for each in series}
        return len(stages), work.circuit == study.circuit, work.witness == study.witness, len(series)

    chosen = [
        _comparable(metric, max(grouped(of_curve, lambda each: each.work.series).values(), key=suitability))
        for of_curve in grouped(ours, lambda each: (each.work.cpu, each.work.curve)).values()
    ]
    if metric != TIME_SHARE:
        imported = (each for each in figures if each.imported and each.stage in STAGES)
        chosen += grouped(imported, lambda each: (each.work, each.origin)).values()
    return [found for series in chosen if (found := _counterpart(metric, series)).stages]


def _figures_for(results: Results, metric: str) -> list[Figure]:
    """With the model's projections that stand for the metric. A projected speed-up gets its `detail` as `threads`."""
    figures = results.figures(*{DOMINANT: STALLS, TIME_SHARE: ("wall_time",)}.get(metric, (metric,)))
    if metric == AMDAHL:
        figures += map(parallel_share, results.figures("projected_serial_share"))
    if metric == "strong_speedup":
        figures += (evolve(each, threads=int(each.detail), detail="") for each in results.figures("projected_speedup"))
    return figures


def _comparable(metric: str, series: list[Figure]) -> list[Figure]:
    if metric == "strong_speedup":
        series = [each for each in series if not each.has(Caveat.OVERSUBSCRIBED)]
        largest = max(((each.work.amount, each.workers) for each in series), default=None)
        return [each for each in series if (each.work.amount, each.threads) == largest and each.threads != 1]
    series = [each for each in series if each.detail == ALL_THREADS] or series  # The study's scaling has SMT on.
    if metric == GUSTAFSON:
        base = min(sizes_of(series), key=lambda size: abs(size.bit_length() - STUDY_BASE.bit_length()))
        return [each for each in series if each.work.amount == base]
    series = max(grouped(series, lambda each: each.threads).values(), key=lambda each: (len(each), each[0].workers))
    if metric == TIME_SHARE:
        by_size = grouped(series, lambda each: each.work.amount).values()
        return [each for stages in by_size if len(stages) == len(STAGES) for each in stages]
    return series


def _counterpart(metric: str, series: Sequence[Figure]) -> Counterpart:
    by_stage, sizes = grouped(series, lambda each: each.stage), sizes_of(series)
    total = sum(each.value for each in series)
    stages = {stage: figure for stage, found in by_stage.items() if (figure := _of_stage(metric, found, total))}
    return Counterpart(metric, sizes, all(sizes_of(found) == sizes for found in by_stage.values()), stages)


def _of_stage(metric: str, figures: Sequence[Figure], total: float) -> Figure | None:
    mean, values = mean_of(figures), [each.value for each in figures]

    def unbounded(metric: str, value: float) -> Figure:
        return mean.figure(metric, value, mean.notes, basis=mean.basis, samples=mean.samples)

    if metric == DOMINANT:
        largest = largest_share(map(mean_of, grouped(figures, lambda each: each.metric).values()), STALLS)
        if largest is None:
            return None
        if mean.tool == Tool.MODEL:
            return evolve(largest.share, notes=mean.notes).noting(_UNCLEAR if largest.rivals else None)
        return unbounded(largest.share.metric, largest.share.value)
    if metric == TIME_SHARE:
        return unbounded(metric, sum(values) / total)
    if len(figures) == 1 or mean.tool == Tool.MODEL:
        return mean
    return unbounded(mean.metric, max(values) if metric == LLC_MPKI else mean.value)
