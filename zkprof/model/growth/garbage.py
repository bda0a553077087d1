"""How much garbage is in the peak of a heap that is collected whenever it has grown by a share, as Go's is."""

import numpy as np

from zkprof.results.intervals import Interval

_PHASES = (np.arange(64) + 0.5) / 64
_HALVINGS = 40


def in_peak(garbage: float, live: float, growth: float) -> Interval:
    """The mean, least and most, over where the collector's goal may stand once the live data is there.

    Each goal is a multiple of the last while the heap fills, so the next one is log-uniform. The peak comes at that
    goal, or after it with the rest of the garbage.
    """
    live = max(live, 0)
    room = growth * live
    first = np.minimum(live * ((1 + growth) ** _PHASES - 1), garbage)
    peaks = np.maximum(first, np.minimum(garbage - first, room))
    return Interval(float(peaks.mean()), min(garbage / 2, room), min(garbage, room))


def live_in(peak: float, garbage: float, growth: float) -> float:
    """The live bytes that have this peak on average."""
    low, high = peak / (1 + growth), peak
    for _ in range(_HALVINGS):
        live = (low + high) / 2
        low, high = (live, high) if live + in_peak(garbage, live, growth).value < peak else (low, live)
    return low
