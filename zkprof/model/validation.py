"""How far the pipeline model is from measurements: those in the same run, and the points that `make bench` checked.

Each benchmark writes its points to a CSV file in profiles/model. The ranges of modelled figures come from them.
"""

import csv
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import combinations
from pathlib import Path
from statistics import NormalDist, fmean
from typing import NamedTuple

from zkprof.locations import PROFILES
from zkprof.results import Basis, Caveat, Figure, Note, Notes, Results, evolve, grouped, notes_of
from zkprof.results.catalogue import TOPDOWN_LEVEL_1
from zkprof.results.intervals import Interval
from zkprof.results.notes import UNVALIDATED

ERROR = "model_error"
ON_SHARED_CORES = "shared_core_cpu_time"
COMPARED = ("user_time", "system_time", "cpu_time", "cycles", "ipc", *TOPDOWN_LEVEL_1)
POINTS = PROFILES / "model"
CHIP_POINTS = POINTS / "chip"
_HELD, _OF = 9, 10
_SHORT_S = 0.01  # In shorter work on the chip, a few wakes and the luck of scheduling decide the time.
_SMALL_CHANGE = 0.05  # Any change reorders the micro-ops, so even one without an effect has an error.
_STANDARD_ERRORS = NormalDist().inv_cdf((1 + _HELD / _OF) / 2)
_WORK_UNKNOWN = "an import does not say what work it counted, so this holds only if it was the same"


class CheckedPoint(NamedTuple):
    workload: str
    core: str  # a file of profiles/cores
    stage: str  # empty for a routine that is timed in a loop
    kernel: str
    modelled: float  # cycles or user seconds
    measured: float  # in the same unit

    @property
    def log_error(self) -> float:
        return math.log(self.modelled / self.measured)


def write_points(name: str, points: Iterable[CheckedPoint], folder: Path | None = None) -> None:
    """By default they are of one core."""
    folder = folder or POINTS
    folder.mkdir(exist_ok=True)
    with (folder / f"{name}.csv").open("w", encoding="utf-8") as file:
        rows = ([*each[:-2], f"{each.modelled:.6g}", f"{each.measured:.6g}"] for each in points)
        csv.writer(file, lineterminator="\n").writerows([CheckedPoint._fields, *rows])
    _points_in.cache_clear()


def checked_points() -> tuple[CheckedPoint, ...]:
    """Of one core."""
    return _points_in(POINTS)


def chip_points() -> tuple[CheckedPoint, ...]:
    """Wall times on several threads. Their `core` names the machine."""
    return _points_in(CHIP_POINTS)


@cache
def _points_in(folder: Path) -> tuple[CheckedPoint, ...]:
    files = (path.read_text(encoding="utf-8").splitlines()[1:] for path in sorted(folder.glob("*.csv")))
    return tuple(
        CheckedPoint(workload, core, stage, kernel, float(modelled), float(measured))
        for lines in files
        for workload, core, stage, kernel, modelled, measured in csv.reader(lines)
    )


def holding_margin(errors: Iterable[float]) -> float | None:
    """The size that 9 of 10 further errors stay within, or None if there are too few to tell.

    It is the conformal quantile (Vovk et al., Algorithmic Learning in a Random World), which assumes no distribution.
    """
    sizes = sorted(map(abs, errors))
    rank = -(-_HELD * (len(sizes) + 1) // _OF)
    return sizes[rank - 1] if rank <= len(sizes) else None


@cache
def time_margin(points: tuple[CheckedPoint, ...], is_kernel: bool = False) -> float | None:
    """A routine in a loop is easier to model than a stage, and a kernel harder, so neither's error is a stage's."""
    return holding_margin(each.log_error for each in points if each.stage and bool(each.kernel) == is_kernel)


@cache
def ratio_margin(points: tuple[CheckedPoint, ...]) -> float | None:
    return holding_margin(_ratio_errors(points))


def _ratio_errors(points: Iterable[CheckedPoint]) -> Iterator[float]:
    """From the same work on two cores or machines, where the errors that both share cancel."""
    alike = grouped(points, lambda each: (each.workload, each.stage, each.kernel)).values()
    pairs = (pair for group in alike for pair in combinations(group, 2))
    return (one.log_error - other.log_error for one, other in pairs if one.core != other.core)


def chip_margin(seconds: float = math.inf, is_ratio: bool = False) -> float | None:
    """Short work gets the worst error of its own points, which are too few for a quantile and unlike the others."""
    return _chip_margin(chip_points(), seconds < _SHORT_S, is_ratio)


@cache
def _chip_margin(points: tuple[CheckedPoint, ...], is_short: bool, is_ratio: bool) -> float | None:
    def errors(of_short: bool) -> Iterator[float]:
        own = (each for each in points if (each.measured < _SHORT_S) == of_short)
        return _ratio_errors(own) if is_ratio else (each.log_error for each in own)

    margin = holding_margin(errors(of_short=False))
    return max([margin, *map(abs, errors(of_short=True))]) if is_short and margin is not None else margin


def checked_changes(points: Sequence[CheckedPoint]) -> list[tuple[float, float]]:
    """The modelled and the measured logarithm of what each change did to a routine. Its `kernel` names the change."""
    routines = [each for each in points if not each.stage]
    before = {(each.workload, each.core): each for each in routines if not each.kernel}
    pairs = ((before[each.workload, each.core], each) for each in routines if each.kernel)
    return [(math.log(new.modelled / old.modelled), math.log(new.measured / old.measured)) for old, new in pairs]


@cache
def _error_of_changes(points: tuple[CheckedPoint, ...]) -> float | None:
    changes = checked_changes(points)
    return holding_margin((modelled - measured) / (abs(modelled) + _SMALL_CHANGE) for modelled, measured in changes)


def change_margin(points: tuple[CheckedPoint, ...], log_ratio: float) -> float | None:
    """The model errs alike before and after one change to a core, so what is left grows with the change's effect."""
    share = _error_of_changes(points)
    return None if share is None else share * (abs(log_ratio) + _SMALL_CHANGE)


def _range(value: float, margin: float | None, sampling_error: float, carried: float = 0) -> Interval:
    if margin is None:
        return Interval(value)
    factor = math.exp(math.hypot(margin, _STANDARD_ERRORS * sampling_error, carried))
    return Interval(value, value / factor, value * factor)


def time_range(value: float, sampling_error: float = 0, carried: float = 0, is_kernel: bool = False) -> Interval:
    """For a time, or anything in direct or inverse proportion to it.

    `sampling_error` is a relative standard error, and `carried` the margin of carrying the work to another size.
    """
    return _range(value, time_margin(checked_points(), is_kernel), sampling_error, carried)


def chip_range(value: float, sampling_error: float = 0, carried: float = 0, seconds: float = math.inf) -> Interval:
    """Likewise on several threads, for work of so many `seconds`."""
    return _range(value, chip_margin(seconds), sampling_error, carried)


def chip_ratio_range(
    value: float, sampling_error: float = 0, carried: float = 0, seconds: float = math.inf
) -> Interval:
    """For the ratio between two wall times or rates of one work, on two CPUs or two counts of threads."""
    return _range(value, chip_margin(seconds, is_ratio=True), sampling_error, carried)


def chip_notes() -> Notes:
    """What a `chip_range` rests on."""
    if chip_margin() is None:
        return (UNVALIDATED,)
    return (Note(f"the range holds {_HELD} of {_OF} of the wall times that were checked", Caveat.CONDITION),)


def chip_ratio_notes() -> Notes:
    """What a `chip_ratio_range` rests on."""
    if chip_margin(is_ratio=True) is None:
        return (UNVALIDATED,)
    held = f"the range holds {_HELD} of {_OF} of the ratios that were checked for one work on two machines"
    return (Note(held, Caveat.CONDITION),)


def ratio_range(value: float, sampling_error: float = 0, carried: float = 0) -> Interval:
    """For the ratio between the times of two CPUs."""
    return _range(value, ratio_margin(checked_points()), sampling_error, carried)


def what_if_range(value: float, sampling_error: float = 0) -> Interval:
    """For the ratio between the times of the same windows on one CPU, before and after a change to it."""
    return _range(value, change_margin(checked_points(), math.log(value)), sampling_error)


def what_if_notes() -> Notes:
    """What a `what_if_range` rests on."""
    if change_margin(checked_points(), 0) is None:
        return (UNVALIDATED,)
    return (Note(f"the range holds {_HELD} of {_OF} of the changes that were checked on one core", Caveat.CONDITION),)


def ratio_notes() -> Notes:
    """What a `ratio_range` rests on."""
    if ratio_margin(checked_points()) is None:
        return (UNVALIDATED,)
    return (Note(f"the range holds {_HELD} of {_OF} of the ratios that were checked between cores", Caveat.CONDITION),)


def range_notes(core: str) -> Notes:
    """What a `time_range` on this core rests on."""
    return _range_notes(checked_points(), core)


@cache
def _range_notes(points: tuple[CheckedPoint, ...], core: str) -> Notes:
    if time_margin(points) is None:
        return (UNVALIDATED,)
    cores = sorted({each.core for each in points if each.stage})
    held = f"the range holds {_HELD} of {_OF} of the times that were checked on {', '.join(cores)}"
    return Note("validated", Caveat.VALIDATED) if core in cores else UNVALIDATED, Note(held, Caveat.CONDITION)


def _execution(row: Figure) -> tuple[object, ...]:
    return (row.work.cpu, row.stage, row.scope, "cpu_time" if row.metric == ON_SHARED_CORES else row.metric)


def model_errors(modelled: Sequence[Figure], measured: Results) -> Iterator[Figure]:
    """The model over the mean of the measurements, less 1; for a share, the model less that mean."""
    of_stages = (each for each in measured.repeats(*COMPARED) if not (each.detail or each.kernel))
    found = grouped((each for each in of_stages if each.basis == Basis.MEASURED), _execution)
    for row in (each for each in modelled if not each.kernel):
        if alike := [each for each in found.get(_execution(row), ()) if _is_alike(row, each)]:
            first = min(alike, key=lambda each: each.preference)
            yield from _error(row, [each for each in alike if (each.origin, each.work) == (first.origin, first.work)])


def _is_alike(modelled: Figure, measured: Figure) -> bool:
    """A measurement that names no type of core is taken to have run on the fastest."""
    if (measured.core_type or "cpu_core") != (modelled.core_type or "cpu_core"):
        return False
    if measured.imported:  # It names no work, so only what does not grow with the work can be compared.
        return modelled.metric in ("ipc", *TOPDOWN_LEVEL_1)
    return (measured.work, measured.threads) == (modelled.work, modelled.threads)


def _error(row: Figure, theirs: Sequence[Figure]) -> Iterator[Figure]:
    first, mean, is_share = theirs[0], fmean(each.value for each in theirs), row.metric in TOPDOWN_LEVEL_1
    if mean or is_share:
        notes = notes_of(
            f"against the measurement by {first.source}",
            _WORK_UNKNOWN if first.imported else "",
            "the measurement may have run on any type of core" if row.core_type and not first.core_type else "",
            (f"measured: {note.text}" for each in theirs for note in each.notes),
        )
        error = row.value - mean if is_share else row.value / mean - 1
        yield evolve(row.figure(ERROR, error, notes, basis=row.basis), detail=row.metric)
