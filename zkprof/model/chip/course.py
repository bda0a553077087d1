"""When, on a chip, each part of a trace's timeline of DRAM traffic takes place."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from zkprof.model.chip.demand import Demand
from zkprof.model.chip.laying import Layout
from zkprof.model.chip.schedule import Floats

_MISALIGNMENT = 0.01  # The timeline and the record of threads each have a clock, and these agree so closely.


class Course(NamedTuple):
    """The arrays are by equal part of the timeline."""

    seconds: float  # with memory at its idle latency, and without sleeps
    step_s: Floats
    threads: Floats  # at work
    movers: Floats  # those of them that make the traffic, as one does that copies while many compute

    @classmethod
    def even(cls, seconds: float) -> "Course":
        return cls(seconds, *np.ones((3, 1)))

    def times(self, edges: Floats, traffic: Floats, waiting: float) -> Floats:
        """Of bins whose `edges` run from 0 to 1. `waiting` is the share of the CPU time that comes with the traffic."""
        places = edges * len(self.threads)
        time, work, movers = (
            np.diff(np.interp(places, range(len(each) + 1), np.cumsum(np.append(0, each))))
            for each in (self.step_s, self.threads, self.movers)
        )
        if traffic.any():
            # In units of all the threads' steps, of which each bin does `work` in `time`.
            moving = waiting * work.sum() * traffic / traffic.sum()
            time = time * (1 - waiting + np.divide(moving, movers, out=np.zeros(len(time)), where=movers > 0))
        found: Floats = self.seconds * np.cumsum(np.append(0, time)) / time.sum()
        return found


def delivered(times: Floats, moved: Floats, bytes_per_s: float) -> Floats:
    """Put `times` off, so that no bin moves its bytes faster than DRAM can. `moved` is the running total."""
    found: Floats = times + np.cumsum(np.append(0, np.maximum(np.diff(moved) / bytes_per_s - np.diff(times), 0)))
    return found


def traced_course(demand: Demand) -> Course:
    """A CPU with fewer threads than the trace had workers still does the work of them all, as their traffic counts."""
    traced, workers = demand.case.parallelism.schedules[-1], demand.case.workers
    whole = replace(demand.case, parallelism=replace(demand.case.parallelism, schedules=(traced,)))
    layout = Layout(replace(demand, case=whole), min(workers, demand.hardware.threads), keeps_workers=True)
    levels, level = np.unique(np.clip(traced.threads, 1, workers), return_inverse=True)
    work = np.bincount(level, traced.work.sum(axis=1))
    step_s = levels * np.bincount(level, layout.times.waiting) / np.maximum(work, 1)
    threads = np.clip(traced.course.sum(axis=1, dtype=float), 1, workers)
    moved = dict(zip(demand.kernels, layout.costs.dram_bytes, strict=True))
    rates = np.array([moved.get(each, 0) for each in traced.kernels]) / np.maximum(traced.steps, 1)
    # As many threads as would make the traffic if all made it alike (Kish's effective size).
    near = np.ones(2 * round(_MISALIGNMENT * len(threads)) + 1)
    together, apart = (traced.course @ rates) ** 2, traced.course @ rates**2
    movers = np.convolve(together, near, "same") / np.maximum(np.convolve(apart, near, "same"), 1e-30)
    seconds = float(layout.times.waiting.sum())
    return Course(seconds, np.interp(threads, levels, step_s), threads, np.clip(movers, 1, threads))
