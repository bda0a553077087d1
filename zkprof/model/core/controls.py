"""The events that a trace counts over its whole stream, and what one more of each adds to a window's counts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zkprof.collectors.trace.windows import EventKind, Level, Misprediction
from zkprof.model.core.description import CoreDescription
from zkprof.model.core.simulator import MemoryTiming

Column = tuple[str, str]  # a table of Totals, and a name in it
Floats = NDArray[np.float64]

CYCLES = ("", "cycles")
STREAM_STARTS = 3 / 61  # In each page, three misses start a stream, which fetches the other lines.


class Control(NamedTuple):
    """Where few windows have the event, what it usually costs counts for more than what they show."""

    kind: EventKind
    levels: Sequence[int]
    usual_cycles: float
    slot_kind: str
    cause: str
    is_fixed: bool = False  # Otherwise that cost may be out by as much as itself.
    in_copies: float = 0  # how many a copy has for each line that is prefetched from DRAM


class Sample(NamedTuple):
    """The arrays are by window. Rates and controls are for each instruction."""

    columns: Sequence[Column]
    rates: Floats
    controls: Floats
    lengths: Floats
    strata: Sequence[NDArray[np.bool_]]

    @property
    def is_of_events(self) -> list[bool]:
        """By column: whether it counts events, and not cycles or slots."""
        return [table == "events" for table, _ in self.columns]


def controls_of(core: CoreDescription, memory: MemoryTiming) -> tuple[Control, ...]:
    """A miss exposes between none of its latency and all of it. The store buffer hides most of a store's."""
    (l2, llc, dram), lines = (each / 2 for each in memory.load_cycles), memory.line_cycles
    mispredicted, penalty = (Misprediction.DIRECTION, Misprediction.TARGET), core.parameters.mispredict_cycles
    walk = memory.page_walk_cycles / 2
    return (
        Control(EventKind.MISPREDICTION, mispredicted, penalty, "branch_mispredicts", "mispredictions"),
        Control(EventKind.LOAD_MISS, (Level.L2,), l2 / 2, "memory_bound", "caches", in_copies=1),
        Control(EventKind.LOAD_MISS, (Level.LLC,), llc, "memory_bound", "caches", in_copies=STREAM_STARTS),
        Control(EventKind.LOAD_MISS, (Level.MEMORY,), dram, "memory_bound", "dram", in_copies=STREAM_STARTS),
        Control(EventKind.STORE_MISS, (Level.LLC,), lines[1], "memory_bound", "caches", in_copies=STREAM_STARTS),
        Control(EventKind.STORE_MISS, (Level.MEMORY,), 2 * lines[2], "memory_bound", "dram", in_copies=STREAM_STARTS),
        Control(EventKind.FETCH_MISS, (Level.L2,), l2, "fetch_latency", "instruction_fetch"),
        Control(EventKind.FETCH_MISS, (Level.LLC,), llc, "fetch_latency", "instruction_fetch"),
        Control(EventKind.FETCH_MISS, (Level.MEMORY,), dram, "fetch_latency", "instruction_fetch"),
        Control(EventKind.DTLB_MISS, (Level.MEMORY,), walk, "memory_bound", "tlb", in_copies=2 / 61),
        # Most such lines lie in a few copies, which the windows may all miss. A slope from the rest would be
        # stretched tenfold. So they cost what those of a copy do, which bandwidth bounds.
        Control(EventKind.PREFETCH, (Level.MEMORY,), lines[2], "memory_bound", "dram", is_fixed=True),
    )


def exposed(amounts: Floats, kinds: Sequence[Control]) -> Floats:
    """Bandwidth bounds a copy, so its misses cost no latency: those from DRAM count as lines, and the rest not at all.

    The last axis is by control. Negative amounts are what the windows have too much of.
    """
    lines = np.array([each.kind == EventKind.PREFETCH for each in kinds])
    most = (amounts @ lines)[..., None] * [each.in_copies for each in kinds]
    hidden = np.clip(amounts, np.minimum(most, 0), np.maximum(most, 0))
    from_dram = hidden @ [Level.MEMORY in each.levels and each.cause == "dram" for each in kinds]
    found: Floats = amounts - hidden + from_dram[..., None] * lines
    return found


def slopes_of(sample: Sample, kinds: Sequence[Control], width: int) -> Floats:
    """By control and column: a ridge regression on the differences within the strata, towards the usual costs."""
    centred = np.column_stack([sample.controls, sample.rates])
    for own in sample.strata:
        centred[own] -= np.average(centred[own], axis=0, weights=sample.lengths[own])
    controls, rates = np.hsplit(centred * np.sqrt(sample.lengths)[:, None], [len(kinds)])
    usual = np.array([[_costs(each, width).get(column, 0) for column in sample.columns] for each in kinds], float)
    unexplained, cycles = rates - controls @ usual, sample.columns.index(CYCLES)

    def fitted(doubts: Floats) -> Floats:
        noise = _noise(controls * doubts, unexplained[:, cycles], sample)
        system = np.vstack([controls * doubts, noise * np.eye(len(kinds))])
        more = np.linalg.lstsq(system, np.vstack([unexplained, 0 * usual]), rcond=None)[0]
        found: Floats = usual + doubts[:, None] * more
        return found

    doubts, is_free = np.array([each.usual_cycles for each in kinds]), [not each.is_fixed for each in kinds]
    slopes: Floats = np.where(sample.is_of_events, fitted(doubts), fitted(doubts * is_free))
    return slopes


def _costs(control: Control, width: int) -> dict[Column, float]:
    cycles = control.usual_cycles
    return {CYCLES: cycles, ("slots", control.slot_kind): cycles * width, ("path", control.cause): cycles}


def _noise(controls: Floats, values: Floats, sample: Sample) -> float:
    """The standard deviation that a plain regression leaves in the windows with events: only they show a slope.

    A few of them can be fitted exactly, so their mean square counts as one more residual.
    """
    slopes, _, rank, _ = np.linalg.lstsq(controls, values, rcond=None)
    has_events = sample.controls.any(axis=1)
    own, left = values[has_events], (values - controls @ slopes)[has_events]
    freedom = max(len(own) - len(sample.strata) - int(rank), 0)
    return float(np.sqrt((left @ left + own @ own / max(len(own), 1)) / (freedom + 1)))
