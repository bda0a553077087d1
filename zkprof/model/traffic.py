"""The memory figures of a trace that depend on time: late prefetches, and DRAM bandwidth."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from zkprof.collectors.bandwidth.traffic import MAX_SAMPLES
from zkprof.collectors.trace.figures.stage import method_of
from zkprof.collectors.trace.machines import LINE_BYTES
from zkprof.model.cases import Case
from zkprof.model.chip.course import Course, delivered, traced_course
from zkprof.model.chip.demand import Demand
from zkprof.model.chip.hardware import Hardware
from zkprof.model.chip.schedule import Floats
from zkprof.model.core.prediction import Prediction, sustained_gb_s
from zkprof.model.from_traces import Answer
from zkprof.model.validation import chip_range, time_range
from zkprof.results import Basis, Figure, Gap, IntervalKind, Row, Tool, evolve, metrics_in, notes_of
from zkprof.results.intervals import Z_95

WINDOW_S = 0.01
_TRACES = (Tool.TRACE, Tool.KERNEL_TRACE)
_FROM_DRAM = ("late_loads_from_memory", "late_stores_from_memory")
_FROM_LLC = ("late_loads_from_llc", "late_stores_from_llc")
_LATE = {
    "llc": _FROM_DRAM,
    "llc_load": _FROM_DRAM[:1],
    "llc_store": _FROM_DRAM[1:],
    "l2": (*_FROM_DRAM, *_FROM_LLC),
    "l2_load": (_FROM_DRAM[0], _FROM_LLC[0]),
    "l2_store": (_FROM_DRAM[1], _FROM_LLC[1]),
}
_LATE_BY_METRIC = {f"{level}_{form}": late for level, late in _LATE.items() for form in ("misses", "mpki")}
_FROM_WINDOWS = ("btb", "l1_dtlb", "l1_itlb")
_TIMELY = "it leaves out late prefetches, which only the pipeline model finds"
_ON_THE_CHIP = "on the pipeline model's time, with the traced workers on the CPU's own threads"
_ON_OWN_CORES = "on the pipeline model's time, with as many cores as workers were traced"
_NEEDING_TIME = metrics_in("bandwidth", "bandwidth_demand")
_WITH_LATE = "with late prefetches, as the pipeline model estimates them"


def with_modelled_time(rows: Iterable[Row], answers: Sequence[Answer]) -> Iterator[Row]:
    """Add late prefetches to the traces' misses, and put the figures that need a time after their DRAM traffic."""
    by_trace = {}
    for each in answers:
        method = method_of(each.trace.summary.setup) if isinstance(each, Case) else each.method
        by_trace[each.work, each.stage, each.scope, each.threads, each.kernel, method] = each
    for row in rows:
        if row.tool not in _TRACES or isinstance(row, Gap) or row.metric not in (*_LATE_BY_METRIC, "dram_bytes"):
            yield row
            continue
        answer = by_trace.get((*row.execution, row.kernel, row.method)) or by_trace.get((*row.execution, "", ""))
        if isinstance(answer, Case):
            yield from _completed(row, answer)
        elif row.metric != "dram_bytes":
            yield row.noting(_TIMELY)
        else:
            yield row
            if answer and not row.kernel:
                yield from (row.gap(metric, answer.reason) for metric in _NEEDING_TIME)


def _with_late(row: Figure, found: Prediction) -> Figure:
    """They come from the windows, so even a full trace's misses have a sampling error."""
    names, unit = _LATE_BY_METRIC[row.metric], 1000 / found.instructions if row.metric.endswith("mpki") else 1
    late, levels = unit * sum(map(found.events, names)), {name.rpartition("_")[2] for name in names}
    error = unit * Z_95 * math.sqrt(sum(found.events(f"variance_of_late_from_{each}") for each in levels))
    row, demanded = evolve(row, value=row.value + late).noting(_WITH_LATE if late else None), row.value
    if row.low is not None and row.high is not None:
        below, above = demanded - row.low, row.high - demanded
    elif error and not row.kernel:
        below = above = 0
    else:
        return row
    low, high = row.value - math.hypot(below, min(error, late)), row.value + math.hypot(above, error)
    return evolve(row, low=low, high=high, interval=IntervalKind.SAMPLING)


def _completed(row: Figure, case: Case) -> Iterator[Row]:
    kinds = case.profile.cores
    cores = next((each for each in kinds if row.core_type == (each.core_type or each.name)), kinds[0])
    found = case.predictions[cores.name]
    if row.metric in _LATE_BY_METRIC:
        yield _with_late(row, found)
        return
    yield row
    notes = notes_of(row.notes, "from the trace's windows")
    for name in _FROM_WINDOWS:
        misses = found.events(f"{name}_misses")
        yield row.figure(f"{name}_misses", misses, notes, basis=row.basis)
        yield row.figure(f"{name}_mpki", misses * 1000 / found.instructions, notes, basis=row.basis)
    if not row.kernel and cores is kinds[0]:  # All types of core share one DRAM.
        yield from _bandwidths(row, case)


def _rates(times: Floats, moved: Floats, ends: Floats, window_s: float) -> Floats:
    found: Floats = (np.interp(ends, times, moved) - np.interp(ends - window_s, times, moved)) / window_s
    return found


def _bandwidths(traffic: Figure, case: Case) -> Iterator[Row]:
    assert case.part and case.profile.memory
    scope, found, at = case.part.simulated, case.leading, case.machines[case.profile.cores[0].name]
    timeline = scope.summary.region if case.part.first_side else scope.summary.whole
    steps = max(timeline.steps, 1)
    if case.parallelism.schedules:
        course, time_base = traced_course(Demand(case, Hardware(case.profile))), _ON_THE_CHIP
    else:
        course, time_base = Course.even(found.seconds * steps / scope.steps), _ON_OWN_CORES
    read, written = (
        np.cumsum([0, *lines[at]]) * float(LINE_BYTES * scope.summary.page_sampling)
        for lines in (timeline.read, timeline.written)
    )
    both = read + written
    # Page faults and the wait for DRAM fall where the traffic is, and the rest of the time goes by the instructions.
    waiting_s = found.path_shares.get("dram", 0) * found.user_seconds + found.seconds_of(found.page_fault_cycles)
    places = np.minimum(np.arange(len(both)) * timeline.bin_steps / steps, 1)
    unlimited = course.times(places, np.diff(both), waiting_s / found.seconds)
    times = delivered(unlimited, both, sustained_gb_s(case.profile.memory) * 1e9)
    whole_s = course.seconds + float(times[-1] - unlimited[-1])
    ranged = partial(chip_range, seconds=whole_s) if case.workers > 1 else time_range

    def modelled(metric: str, value: float, *notes: str, has_range: bool = False, detail: str = "") -> Figure:
        within = ranged(value, found.sampling_error) if has_range else value
        row = traffic.figure(
            metric, within, time_base, *notes, traffic.notes, basis=Basis.MODELLED, interval=IntervalKind.RANGE
        )
        return evolve(row, detail=detail)

    yield modelled("assumed_time", whole_s, has_range=True)
    for direction in ("", "read_", "write_"):
        moved = scope.dram_bytes(at, f"dram_{direction}bytes").value
        yield modelled(f"mean_{direction}bandwidth", moved / whole_s)
    window_s = max(WINDOW_S, whole_s * min(timeline.bin_steps / steps, 1))
    if window_s > whole_s:
        yield traffic.gap("peak_bandwidth", f"on its time base it lasts less than one window of {WINDOW_S * 1e3:g} ms")
        return
    # A span is a whole number of windows, so that no mean over one exceeds the peak.
    span_s = window_s * math.ceil(whole_s / window_s / MAX_SAMPLES)
    edges = span_s * np.arange(math.ceil(whole_s / span_s) + 1)
    ends = np.clip(np.concatenate([times, times + window_s, edges[1:]]), 0, edges[-1])
    peaks = np.zeros(len(edges) - 1)
    np.maximum.at(peaks, np.maximum(np.searchsorted(edges, ends) - 1, 0), _rates(times, both, ends, window_s))
    peak, window, limit = float(peaks.max()), f"over any {window_s * 1e3:.0f} ms", case.profile.memory.peak_gb_s
    yield modelled("peak_bandwidth", peak, window)
    demand = float(_rates(unlimited, both, np.append(unlimited, unlimited + window_s), window_s).max())
    yield modelled("peak_demand_share", demand / 1e9 / limit, window, f"of the {limit:g} GB/s in its profile")
    means = (np.diff(np.interp(edges, times, totals)) / span_s for totals in (read, written))
    for name, samples in zip(("read", "write", "peak"), (*means, peaks), strict=True):
        for end_s, rate in zip(edges[1:].tolist(), samples.tolist(), strict=True):
            yield modelled(f"{name}_bandwidth_sample", rate, detail=f"{end_s:.6g}")
