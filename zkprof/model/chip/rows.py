"""The chip model's rows of the results table."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from zkprof.model.cases import NeedsTrace
from zkprof.model.chip.answer import Bound
from zkprof.model.chip.causes import bound_of, factors_of
from zkprof.model.chip.laying import Layout
from zkprof.model.chip.whole_chip import OnChip, too_few_workers
from zkprof.model.validation import chip_notes, chip_ratio_notes, chip_ratio_range, range_notes
from zkprof.quantities import counted
from zkprof.results import Basis, Caveat, Figure, IntervalKind, Note, Notes, Row, evolve, notes_of
from zkprof.results.intervals import Interval
from zkprof.results.notes import UNVALIDATED, NotePart

LATENCY_METRICS = ("projected_wall_time", "projected_speedup", "projected_serial_share", "latency_bound")
RATE_METRICS = ("projected_proof_rate", "projected_proofs_per_joule", "rate_bound")
WEAK_EFFICIENCY = "projected_weak_efficiency"
_BANDWIDTH_BOUND = Note("bound by DRAM bandwidth", Caveat.BANDWIDTH_BOUND)
_NO_POWER = "its profile has no rated power. Give --cpu a profile with [power]"


def _figure(blank: Figure, metric: str, found: Interval | float, detail: object, *notes: NotePart) -> Figure:
    row = blank.figure(metric, found, blank.notes, *notes, basis=Basis.MODELLED, interval=IntervalKind.RANGE)
    return evolve(row, detail=str(detail))


def _notes(found: OnChip, layout: Layout, of_range: Callable[[], Notes] = chip_notes) -> Notes:
    if layout.threads * layout.in_flight == 1:
        own = range_notes(found.demand.case.leading.core)
        # One core's times were checked only at sizes that were traced.
        return notes_of(UNVALIDATED if found.demand.grown and e.caveat == Caveat.VALIDATED else e for e in own)
    times = layout.times
    may_be_bound = times.queueing.sum() > 1.05 * times.waiting.sum()
    bound = may_be_bound and bound_of(layout, factors_of(layout, layout.threads * layout.in_flight))
    return notes_of(of_range(), _BANDWIDTH_BOUND if bound == Bound.DRAM_BANDWIDTH else None)


def latency_rows(found: OnChip, blank: Figure) -> Iterator[Row]:
    """Of one proof on an idle chip. `blank` has the rows' labels, and the notes that they share."""
    case, layouts = found.demand.case, found.by_threads
    speedups = {threads: layouts[1].seconds / each.seconds for threads, each in layouts.items()}
    ranges = {each: chip_ratio_range(speedups[each], seconds=layouts[each].seconds) for each in layouts if each > 1}
    for threads, layout in layouts.items():
        notes = _notes(found, layout)
        yield _figure(blank, "projected_wall_time", found.range_of(layout.seconds, layout), threads, notes)
        of_ratio = _notes(found, layout, chip_ratio_notes)
        yield _figure(blank, "projected_speedup", ranges.get(threads, 1), threads, of_ratio)
    if found.most_threads < case.profile.thread_count:
        reason = too_few_workers(case)
        of_all = evolve(blank, detail=str(case.profile.thread_count))
        yield from (of_all.gap(metric, reason) for metric in LATENCY_METRICS[:2])
        yield from (blank.gap(metric, reason) for metric in LATENCY_METRICS[2:])
        return
    on_best = Note(f"on {counted(found.threads, 'thread')}", Caveat.CONDITION)
    yield _figure(blank, "latency_bound", 1 / (found.factors.serial * found.factors.memory), found.bound, on_best)
    if ranges:
        yield _figure(blank, "projected_serial_share", _serial_share(ranges), "", chip_ratio_notes())


def _serial_share(speedups: Mapping[int, Interval]) -> Interval:
    """Its range is of the fits to all the highest speed-ups, and to all the lowest."""
    values, lows, highs = zip(*speedups.values(), strict=True)
    ends = () if None in lows else (highs, lows)
    return Interval(*(amdahl_serial_share(dict(zip(speedups, each, strict=True))) for each in (values, *ends)))


def amdahl_serial_share(speedups: Mapping[int, float]) -> float:
    """The least-squares fit of 1 / speed-up = s + (1 - s) / threads, as one would make it of measured times."""
    ideal, found = 1 / np.array(list(speedups)), 1 / np.array(list(speedups.values()))
    return float(np.clip((found - ideal) @ (1 - ideal) / ((1 - ideal) @ (1 - ideal)), 0, 1))


def rate_rows(found: OnChip, blank: Figure) -> Iterator[Row]:
    """Of many proofs at once."""
    best = found.throughput
    for in_flight, layout in found.by_in_flight.items():
        each_on = Note(f"each on {counted(layout.threads, 'thread')}", Caveat.CONDITION)
        rate = found.range_of(layout.rate, layout)
        yield _figure(blank, "projected_proof_rate", rate, in_flight, each_on, _notes(found, layout))
    at_best = Note(f"with {counted(best.in_flight, 'proof')} in flight", Caveat.CONDITION)
    yield _figure(blank, "rate_bound", 1 / (best.factors.serial * best.factors.memory), best.bound, at_best)
    if best.proofs_per_joule is None:
        yield blank.gap("projected_proofs_per_joule", _NO_POWER)
    else:
        per_joule = found.range_of(best.proofs_per_joule, found.by_in_flight[best.in_flight])
        yield _figure(blank, "projected_proofs_per_joule", per_joule, "", at_best, chip_notes())


def weak_row(base: OnChip, larger: OnChip, threads: int, blank: Figure) -> Figure:
    """`larger` is of `threads` times the size."""
    layout = Layout(larger.demand, threads)
    efficiency = base.by_threads[1].seconds / layout.seconds
    within = chip_ratio_range(efficiency, 0, layout.carrying_error, layout.seconds) if threads > 1 else 1
    how = "the larger size is carried from this one" if larger.demand.grown else ""
    return _figure(blank, WEAK_EFFICIENCY, within, threads, how, chip_ratio_notes())


def unavailable_rows(reason: NeedsTrace, blank: Figure, has_rates: bool) -> list[Row]:
    metrics = (*LATENCY_METRICS, WEAK_EFFICIENCY, *(RATE_METRICS if has_rates else ()))
    return [blank.gap(metric, str(reason)) for metric in metrics]
