"""A run's figures for the study's own work, aggregated over the sizes as the study aggregates its own."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from zkprof.analysis.derived.scaling import ALL_THREADS
from zkprof.cpus import find_profile, is_shipped
from zkprof.results import Basis, Caveat, Figure, Results, Scope, Work, evolve, grouped, notes_of
from zkprof.results.catalogue import LLC_MPKI
from zkprof.study.grid import is_in_grid
from zkprof.study.reference import reference_study

AMDAHL, GUSTAFSON = "amdahl_parallel_share", "gustafson_parallel_share"
BANDWIDTH = "peak_bandwidth"
STUDY_BASE = 2**13  # constraints, from which the study's weak scaling starts
Figures = Mapping[tuple[str, str], Figure]  # by stage and metric


@dataclass(frozen=True)
class CurveSeries:
    """One CPU on one curve, from one origin. Every figure is over the same sizes, so that stages can be compared."""

    cpu: str
    curve: str
    origin: int  # 0 for the most trusted
    sizes: tuple[int, ...]
    figures: Figures
    points: Sequence[Figure] = ()  # at each size

    @property
    def first(self) -> Figure:
        return next(iter(self.figures.values()))


def sizes_of(figures: Iterable[Figure]) -> tuple[int, ...]:
    return tuple(sorted({each.work.amount for each in figures}))


def mean_of(figures: Sequence[Figure]) -> Figure:
    """The bounds are means too: a model errs alike at every size, so more sizes do not narrow them."""
    notes = notes_of(*(each.notes for each in figures))
    mean = evolve(figures[0], value=fmean(each.value for each in figures), notes=notes)
    if bounded := next((each for each in figures if each.low is not None), None):
        lows, highs = zip(*(each.bounds for each in figures), strict=True)
        return evolve(mean, low=fmean(lows), high=fmean(highs), interval=bounded.interval)
    return mean


def parallel_share(serial: Figure) -> Figure:
    low, high = (None if each is None else 1 - each for each in (serial.high, serial.low))
    return evolve(serial, metric=AMDAHL, value=1 - serial.value, low=low, high=high)


def is_crowded(figure: Figure) -> bool:
    """Misses and bandwidth grow with the workers, and a trace for another CPU may have more than this one can run."""
    if figure.metric not in (LLC_MPKI, BANDWIDTH) or figure.basis == Basis.MEASURED or not is_shipped(figure.work.cpu):
        return False
    profile = find_profile(figure.work.cpu)
    return bool(profile and figure.workers > profile.thread_count)


def of_whole_processes(results: Results, *metrics: str) -> list[Figure]:
    """Those in the study's grid; on a hybrid CPU, of the P-cores."""
    return [
        each
        for each in results.figures(*metrics)
        if each.scope == Scope.PROCESS and not each.kernel and not each.on_little_cores and is_in_grid(each.work)
    ]


def our_series(origins: Sequence[Results], *metrics: str) -> list[CurveSeries]:
    """`origins` has the most trusted first."""
    found = []
    for rank, origin in enumerate(origins):
        figures = [each for each in of_whole_processes(origin, *metrics) if not is_crowded(each)]
        if AMDAHL in metrics:
            serial = of_whole_processes(origin, "projected_serial_share")
            figures = [*_tested_fits(figures), *map(parallel_share, serial)]
        for of_curve in grouped(figures, lambda each: (each.work.cpu, each.work.curve)).values():
            alike = grouped(of_curve, lambda each: (each.work.series, each.threads, each.basis)).values()
            points = max(map(_at_common_sizes, alike), key=lambda each: (len(each), each[0].workers))
            found.append(_series(rank, points))
    curves = reference_study().curves
    return sorted(found, key=lambda each: (each.origin, each.cpu, curves.index(each.curve)))


def _tested_fits(fits: list[Figure]) -> list[Figure]:
    """The study's scaling has SMT on. A line through two points says nothing of Amdahl's law."""
    tested = [each for each in fits if not each.has(Caveat.TWO_POINT_FIT)]
    return [each for each in tested if each.detail == ALL_THREADS] or tested


def _at_common_sizes(figures: list[Figure]) -> list[Figure]:
    """Leave out a size at which an interrupted run lacks some stages."""
    by_size = grouped(figures, lambda each: each.work.amount)
    keys = {size: {(each.stage, each.metric) for each in by_size[size]} for size in sorted(by_size)}
    fullest = max(keys.values(), key=len)
    return [each for size in keys if keys[size] == fullest for each in by_size[size]]


def _series(origin: int, points: list[Figure]) -> CurveSeries:
    figures = {
        (stage, metric): max(found, key=lambda each: each.value) if metric == LLC_MPKI else mean_of(found)
        for (stage, metric), found in grouped(points, lambda each: (each.stage, each.metric)).items()
    }
    return CurveSeries(points[0].work.cpu, points[0].work.curve, origin, sizes_of(points), figures, points)


def published_series(*metrics: str) -> list[CurveSeries]:
    """The study's own numbers in the same form, so that one rule reads both."""
    study = reference_study()
    figures: dict[tuple[str, str], dict[tuple[str, str], Figure]] = {}
    for metric in metrics:
        for row in study.table(metric).series:
            work = Work(cpu=row.cpu, prover=study.prover, circuit=study.circuit, curve=row.curve, witness=study.witness)
            for stage, value in row.stages.items():
                figures.setdefault((row.cpu, row.curve), {})[stage, metric] = Figure(
                    metric,
                    float(value),
                    study.short,
                    basis=Basis.PUBLISHED,
                    work=work,
                    stage=stage,
                    scope=Scope.PROCESS,
                )
    return [CurveSeries(*key, 0, study.constraint_counts, found) for key, found in figures.items()]
