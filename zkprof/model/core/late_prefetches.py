"""How many of the stream's prefetches came late. They gather in copies, which few windows meet."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zkprof.collectors.trace.windows import EventKind, Level
from zkprof.model.core.controls import STREAM_STARTS, Column, Floats
from zkprof.model.core.events import BEYOND_L2, DATA_MISSES, Events, Key
from zkprof.model.core.simulator import MemoryTiming

# Windows that stand for less of the prefetches have missed bursts, which take at most this share of the time.
_BURST_SHARE = 0.25


def _columns(level: Level) -> list[Column]:
    return [("events", f"late_{kind}_from_{level.name.lower()}") for kind in ("loads", "stores")]


def by_window(events: Events, late: NDArray[Any]) -> dict[Column, Floats]:
    """`late` is by window and level."""
    found: dict[Column, Floats] = {}
    for level in BEYOND_L2:
        of_loads = events.load_share_of_prefetches(level)
        found |= dict(zip(_columns(level), (late[:, level] * of_loads, late[:, level] * (1 - of_loads)), strict=True))
    return found


def of_stratum(
    events: Events,
    key: Key,
    times: Floats,
    like: NDArray[np.intp],
    columns: Mapping[Column, NDArray[Any]],
    cycles: float,
    memory: MemoryTiming,
) -> dict[Column, float]:
    """A ratio estimate, where the trace has a total. The stratum is the windows in `like`, each so many times over."""
    found: dict[Column, float] = {}
    for level, line_cycles in zip(BEYOND_L2, memory.line_cycles[1:], strict=True):
        if (total := events.total(key, EventKind.PREFETCH, [level])) is None:
            continue
        met = events.seen(EventKind.PREFETCH, [level])[like]
        stood_for = times * met
        seen = float(stood_for.sum())
        unseen = max(_BURST_SHARE * total - seen, 0)
        utilisation = min(total * line_cycles / max(_BURST_SHARE * cycles, 1), 1)  # of the link, in a burst
        starts = np.array([events.total(key, kind, [level]) or 0 for kind in DATA_MISSES]) / STREAM_STARTS + 1
        late = np.array([times @ columns[each][like] for each in _columns(level)])
        late = (late + unseen * utilisation * starts / starts.sum()) * total / max(seen + unseen, 1)
        # Neither loads nor stores have longer streams than their misses can start.
        most = np.maximum(starts, late.sum() * starts / starts.sum())
        loads = float(np.clip(late[0], late.sum() - most[1], most[0]))
        found |= dict(zip(_columns(level), (loads, late.sum() - loads), strict=True))
        unsampled = max(1 - float(met.sum()) / max(total, 1), 0)
        variance = total**2 * unsampled * _variance_of_share(late.sum() / max(total, 1), stood_for)
        found["events", f"variance_of_late_from_{level.name.lower()}"] = variance
    return found


def _variance_of_share(share: float, stood_for: Floats) -> float:
    """A window's prefetches mostly come late together, so each window is one trial, and one more goes each way."""
    trials = float(stood_for.sum() ** 2 / max(stood_for @ stood_for, 1))
    share = (share * trials + 1) / (trials + 2)
    return share * (1 - share) / (trials + 3)
