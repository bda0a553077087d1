"""From the counts of replayed windows to those of the whole stream.

It is the regression estimator of a stratified sample (Cochran, Sampling Techniques, chapter 7). The trace counts misses
and mispredictions over the whole stream, so they correct for windows that happened to have too many or too few.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zkprof.collectors.trace.windows import EventKind, Level, Windows
from zkprof.model.core import late_prefetches
from zkprof.model.core.controls import CYCLES, Column, Floats, Sample, controls_of, exposed, slopes_of
from zkprof.model.core.description import CoreDescription
from zkprof.model.core.events import BEYOND_L2, DATA_MISSES, Events, Key
from zkprof.model.core.simulator import MemoryTiming, Replay
from zkprof.model.core.structures import CAUSES, SLOT_KINDS
from zkprof.model.core.totals import Stratum, Totals

_GROUPS = 16
_LONG_STRING_BYTES = 4096
_FIRST_LEVEL_MISSES = {"btb": EventKind.BTB_MISS, "l1_dtlb": EventKind.DTLB_MISS, "l1_itlb": EventKind.ITLB_MISS}


def without_long_strings(windows: Windows) -> Windows:
    """One `rep` can outlast all the other windows together, so the long ones are costed from the stream's totals."""
    if not len(windows.totals):
        return windows
    events = windows.events
    long = events["at"][(events["kind"] == EventKind.STRING_BYTES) & (events["amount"] > _LONG_STRING_BYTES)]
    is_of_string = np.isin(events["kind"], (EventKind.STRING_BYTES, *DATA_MISSES))
    return replace(windows, events=events[~(is_of_string & np.isin(events["at"], long))])


def estimated(
    replay: Replay,
    core: CoreDescription,
    memory: MemoryTiming,
    machine: int = 0,
    instructions: Mapping[Key, float] | None = None,
) -> tuple[Stratum, ...]:
    """`instructions` are each stratum's exact counts, for which the windows' weights stand by default."""
    windows, events = replay.windows.windows, Events(replay.windows, machine)
    lengths, stood_for = (windows["end"] - windows["counted"]).astype(float), replay.windows.instructions
    keys = list(zip(windows["is_between_marks"].tolist(), windows["kernel"].tolist(), strict=True))
    members = {key: np.array([each == key for each in keys], bool) for key in {*keys, *(instructions or ())}}
    instructions = instructions or {key: stood_for[own].sum() for key, own in members.items()}
    columns = _columns(replay, core, memory, machine, events)
    rates = np.column_stack(list(columns.values())) / lengths[:, None]
    kinds = controls_of(core, memory)
    controls = np.column_stack([events.seen(each.kind, each.levels) for each in kinds]) / lengths[:, None]
    sample = Sample(list(columns), rates, controls, lengths, [own for own in members.values() if own.any()])
    slopes = slopes_of(sample, kinds, core.parameters.width)
    strata = []
    for key, count in sorted(instructions.items()):
        # A stratum without windows is taken to be like the rest of its side.
        like = next(
            own for own in (members[key], windows["is_between_marks"] == key[0], lengths > 0) if own.any()
        ).nonzero()[0]
        weights = stood_for[like] / stood_for[like].sum()
        totals = [events.total(key, each.kind, each.levels) for each in kinds]
        own_slopes = slopes * np.array([each is not None for each in totals])[:, None]
        residuals = rates[like] - exposed(controls[like], kinds) @ own_slopes
        excess = np.nan_to_num(np.array(totals, float) - count * weights @ controls[like])
        correction = np.where(sample.is_of_events, excess @ slopes, exposed(excess, kinds) @ slopes)
        found = count * weights @ rates[like] + correction
        values, times = dict(zip(columns, found.tolist(), strict=True)), count * weights / lengths[like]
        for column, more in _string_correction(events, key, times, like, core, memory):
            values[column] += more
        values |= late_prefetches.of_stratum(events, key, times, like, columns, values[CYCLES], memory)
        unseen = max(1 - lengths[members[key]].sum() / count, 0)
        variance = count**2 * unseen * _variance_of_mean(residuals[:, 0], weights, int(members[key].sum()))
        deviations = count * unseen**0.5 * weights * (residuals[:, 0] - weights @ residuals[:, 0])
        values |= {("deviations", str(at)): each for at, each in enumerate(np.bincount(like % _GROUPS, deviations))}
        strata.append(_stratum(key, count, int(members[key].sum()), variance, values))
    return tuple(strata)


def _columns(
    replay: Replay, core: CoreDescription, memory: MemoryTiming, machine: int, events: Events
) -> dict[Column, NDArray[Any]]:
    counts = replay.on(core, memory, machine)
    columns = {CYCLES: counts["cycles"]}
    tables = (("slots", "slots", SLOT_KINDS), ("path", "path", CAUSES), ("ports", "port_cycles", core.ports))
    for table, field, names in tables:
        columns |= {(table, name): counts[field][:, at] for at, name in enumerate(names)}
    columns |= {("events", f"{name}_misses"): events.seen(kind) for name, kind in _FIRST_LEVEL_MISSES.items()}
    columns |= late_prefetches.by_window(events, counts["late_prefetches"])
    return columns | {("events", "untimed_instructions"): replay.untimed(core)}


def _variance_of_mean(values: Floats, weights: Floats, sampled: int) -> float:
    """A single window may be out by as much as its own value."""
    if len(values) == 1:
        return float(values[0] ** 2)
    squares = (values - weights @ values) ** 2
    return float(weights**2 @ squares * sampled / (sampled - 1) if sampled else weights @ squares)


def _string_correction(
    events: Events, key: Key, weights: Floats, like: NDArray[np.intp], core: CoreDescription, memory: MemoryTiming
) -> list[tuple[Column, float]]:
    """The cost of all that `rep` instructions moved, less that of what the windows stand for. Nothing overlaps it."""
    if events.total(key, EventKind.STRING_BYTES, [Level.L1], True) is None:
        return []

    def amounts(kind: EventKind, level: Level) -> Floats:
        seen = weights @ events.seen(kind, [level], True)[like]
        return np.array([events.total(key, kind, [level], True) or 0, seen])

    l2, llc, dram = (
        cycles * sum(amounts(kind, level) for kind in DATA_MISSES)
        for level, cycles in zip((Level.L2, *BEYOND_L2), memory.line_cycles, strict=True)
    )
    cycles = np.maximum(amounts(EventKind.STRING_BYTES, Level.L1) / core.parameters.string_bytes, l2 + llc + dram)
    parts = {
        CYCLES: cycles,
        ("slots", "memory_bound"): cycles * core.parameters.width,
        ("path", "caches"): l2 + llc,
        ("path", "dram"): dram,
        ("path", "memory_ports"): cycles - l2 - llc - dram,
    }
    return [(column, float(np.subtract(*np.asarray(pair)))) for column, pair in parts.items()]


def _stratum(key: Key, instructions: float, windows: int, variance: float, values: Mapping[Column, float]) -> Stratum:
    tables: dict[str, Any] = {}
    for (table, name), value in values.items():
        (tables.setdefault(table, {}) if table else tables)[name] = round(value)
    totals = Totals(instructions=instructions, windows=windows, variance=round(variance), **tables)
    return Stratum(is_between_marks=key[0], kernel=key[1], totals=totals)
