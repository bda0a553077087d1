"""A trace's misses and mispredictions, in its windows and over its whole stream."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zkprof.collectors.trace.windows import EventKind, Level, Windows
from zkprof.model.core.controls import Floats

Key = tuple[bool, str]  # of a stratum: whether it is between the marks, and its kernel

BEYOND_L2 = (Level.LLC, Level.MEMORY)
DATA_MISSES = (EventKind.LOAD_MISS, EventKind.STORE_MISS)


class Events:
    """Of one machine: those in each window's counted part, and the whole stream's totals."""

    def __init__(self, windows: Windows, machine: int) -> None:
        self._windows, self._own = windows.windows, windows.events[windows.events["machine"] == machine]
        self._totals = windows.totals[windows.totals["machine"] == machine]
        self._seen: dict[tuple[EventKind, tuple[int, ...], bool], Floats] = {}
        self._is_in_string = self._is_beside(EventKind.STRING_BYTES) & np.isin(
            self._own["kind"], (EventKind.STRING_BYTES, *DATA_MISSES)
        )

    def _is_beside(self, kind: EventKind) -> NDArray[np.bool_]:
        return np.isin(self._own["at"], self._own["at"][self._own["kind"] == kind])

    def _by_window(self, amounts: NDArray[Any]) -> Floats:
        before = np.concatenate([[0], np.cumsum(amounts, dtype=float)])
        starts, ends = (before[np.searchsorted(self._own["at"], self._windows[each])] for each in ("counted", "end"))
        found: Floats = ends - starts
        return found

    def seen(self, kind: EventKind, levels: Sequence[int] = tuple(Level), in_string: bool = False) -> Floats:
        if (key := (kind, tuple(levels), in_string)) not in self._seen:
            own = self._own
            chosen = (own["kind"] == kind) & np.isin(own["level"], levels) & (self._is_in_string == in_string)
            self._seen[key] = self._by_window(chosen * own["amount"] if in_string else chosen)
        return self._seen[key]

    def load_share_of_prefetches(self, level: Level) -> Floats:
        own = self._own
        is_prefetch = (own["kind"] == EventKind.PREFETCH) & (own["level"] == level)
        loads, stores = (self._by_window(is_prefetch & self._is_beside(kind)) for kind in DATA_MISSES)
        return loads / np.maximum(loads + stores, 1)

    def total(self, key: Key, kind: EventKind, levels: Sequence[int], in_string: bool = False) -> float | None:
        """None if the trace did not count it."""
        own = self._totals
        own = own[(own["is_between_marks"] == key[0]) & (own["kernel"] == key[1]) & (own["kind"] == kind)]
        own = own[np.isin(own["level"], levels) & (own["is_in_string"] == in_string)]
        return float(own["count"].sum()) if len(own) else None
