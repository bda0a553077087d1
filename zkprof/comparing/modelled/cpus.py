"""Comparing two CPUs, or one with its what-if, in the pipeline model."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from zkprof.comparing.comparison import (
    FACTORS,
    PROVING,
    ChipUse,
    ComparedSystem,
    Comparison,
    Level,
    SpeedupSplit,
    Task,
    Threading,
    TopDownChange,
)
from zkprof.comparing.matching import Selection, matches
from zkprof.cpus import CpuProfile
from zkprof.model.cases import Case, NeedsTrace, on_profile
from zkprof.model.chip.answer import Factors
from zkprof.model.chip.whole_chip import OnChip, on_chip
from zkprof.model.core.prediction import Prediction, clock_ghz, paired_error
from zkprof.model.growth.grown import Grown
from zkprof.model.validation import (
    chip_ratio_notes,
    chip_ratio_range,
    range_notes,
    ratio_notes,
    ratio_range,
    time_range,
    what_if_notes,
    what_if_range,
)
from zkprof.quantities import quantity
from zkprof.results import STAGES, Basis, Caveat, Notes, notes_of
from zkprof.results.catalogue import TOPDOWN_LEVEL_1
from zkprof.results.intervals import Interval

_SMALLEST_KERNEL = 0.02  # of the stage's instructions


@dataclass(frozen=True)
class ModelledCpu:
    system: ComparedSystem
    profile: CpuProfile
    cases: Mapping[Task, Mapping[str, Case]]  # by kernel, and under "" for the whole stage
    obstacles: Mapping[tuple[Task, str], str] = field(default_factory=dict)  # why a what-if lacks a case
    grown: Mapping[Task, Grown] = field(default_factory=dict)  # for the tasks whose case is of another size

    @property
    def cores(self) -> int:
        return self.profile.core_count

    @property
    def stages(self) -> list[Case]:
        return [cases[""] for task, cases in self.cases.items() if "" in cases and task not in self.grown]

    def lacks_workers(self, threads: int) -> bool:
        """Whether a stage would start more on so many threads than were traced."""
        return any(each.workers < threads and not each.parallelism.has_all_workers for each in self.stages)

    @cached_property
    def _answers(self) -> dict[tuple[Task, int | None], OnChip]:
        return {}

    def on_chip(self, task: Task, threads: int | None) -> OnChip:
        if (task, threads) not in self._answers:
            case = self.cases[task][""]
            self._answers[task, threads] = on_chip(case, case.profile, threads=threads, grown=self.grown.get(task))
        return self._answers[task, threads]


class _Answer(NamedTuple):
    """One side at one level."""

    cost: float  # the seconds or joules for each proof
    shown: Interval  # its time, or its rate
    threading: Threading
    leading: Prediction
    factors: Mapping[str, float]  # The cost is in proportion to their product.
    use: ChipUse | None = None


def modelled_from(cases: Iterable[Case], selection: Selection) -> dict[str, ModelledCpu]:
    """By CPU. Of several traces of one task, the one with the most workers is used."""
    by_cpu: dict[str, dict[Task, dict[str, Case]]] = {}
    leads: dict[str, Case] = {}
    for case in sorted(cases, key=lambda each: -each.workers):
        task = Task.of(case.work, case.stage, case.scope)
        if selection.allows(task, case.threads):
            leads.setdefault(case.profile.name, case)
            by_cpu.setdefault(case.profile.name, {}).setdefault(task, {}).setdefault(case.kernel, case)
    return {
        cpu: ModelledCpu(ComparedSystem(cpu, lead.work.run, cpu), lead.profile, by_cpu[cpu])
        for cpu, lead in leads.items()
    }


def with_measurements_of(side: ModelledCpu, others: Iterable[ModelledCpu]) -> ModelledCpu:
    """Give a further trace the page faults of the first run, so that those do not pass for a gain."""
    known = {task: cases[""] for each in others for task, cases in each.cases.items() if "" in cases}

    def informed(task: Task, case: Case) -> Case:
        if case.kernel or not (case.part and (first := known.get(task)) and first.part):
            return case
        part = replace(case.part, measured_faults=first.part.measured_faults)
        return on_profile(replace(case, part=part), case.profile)

    cases = {task: {kernel: informed(task, each) for kernel, each in own.items()} for task, own in side.cases.items()}
    return replace(side, cases=cases)


def compare_modelled(baseline: ModelledCpu, other: ModelledCpu, equal_cores: int | None) -> Iterator[Comparison]:
    threads: dict[Level, int | None] = {Level.ONE_CORE: 1}
    threads |= {Level.EQUAL_CORES: equal_cores} if equal_cores else {}
    threads |= {Level.FULL_CHIP: None, Level.THROUGHPUT: None}
    if baseline.profile.power and other.profile.power:
        threads[Level.PER_WATT] = None
    for task, other_task in matches(baseline.cases, other.cases):
        for kernel in _kernels(baseline.cases[task]):
            for level, count in threads.items():
                if (kernel and level != Level.ONE_CORE) or (level.is_rate and not _is_a_proof(task)):
                    continue
                ours, theirs = (Threading(count, count or side.cores) for side in (baseline, other))
                sides = (baseline.system, other.system, task, other_task)
                blank = Comparison(*sides, kernel, level, (ours, theirs), Basis.MODELLED, None)
                if found := in_the_model(blank, baseline, other):
                    yield found


def _is_a_proof(task: Task) -> bool:
    """A user's command may be one under any name."""
    return task.stage == PROVING or task.stage not in STAGES


def _kernels(cases: Mapping[str, Case]) -> list[str]:
    """The whole stage, and the kernels that matter in it."""
    counts = {kernel: case.leading.instructions for kernel, case in cases.items() if kernel}
    large = [kernel for kernel, count in counts.items() if count >= _SMALLEST_KERNEL * sum(counts.values())]
    large.sort(key=lambda kernel: -counts[kernel])
    return ["", *large] if "" in cases else large


def in_the_model(asked: Comparison, baseline: ModelledCpu, other: ModelledCpu) -> Comparison | None:
    """Answer for the same tasks, kernel and workers, or without workers for the best. None if either was not traced."""
    grown = baseline.grown.get(asked.task)
    blank = replace(
        asked, basis=Basis.MODELLED, speedup=None, times=(None, None), split=None, top_down=None, p_value=None
    )
    if grown and (case := baseline.cases[asked.task].get("")):
        blank = replace(blank, carried_work=Task.of(case.work, "", "").work, carried_from=grown.ran.amount)
    if obstacle := other.obstacles.get((asked.other_task, asked.kernel)):
        return replace(blank, notes=notes_of(obstacle))
    before = baseline.cases.get(asked.task, {}).get(asked.kernel)
    after = other.cases.get(asked.other_task, {}).get(asked.kernel)
    if not (before and after and all(threading.cores for threading in asked.threadings)):
        return None
    try:
        ours = _answer(baseline, asked.task, asked, asked.threadings[0].workers)
        theirs = _answer(other, asked.other_task, asked, asked.threadings[1].workers)
    except NeedsTrace as reason:
        return replace(blank, notes=notes_of(str(reason)))
    error = _sampling_error(before, after)
    speedup, checks = _speedup(asked, ours, theirs, error, grown)
    if _is_a_change_of_core(before, after) and (narrow := what_if_range(speedup.value, error)).low is not None:
        speedup, checks = narrow, what_if_notes()
    # A ratio is no surer than either side's core.
    doubts = (e for side in (ours, theirs) for e in range_notes(side.leading.core) if e.caveat == Caveat.UNVALIDATED)
    notes = notes_of(checks, doubts, *(case.notes.get(case.profile.cores[0].name) for case in (before, after)))
    factors = {
        name: Interval(ours.factors[name] / theirs.factors[name]) for name in ours.factors.keys() & theirs.factors
    }
    factors["ipc"] = ratio_range(factors["ipc"].value, error)
    return replace(
        blank,
        threadings=(ours.threading, theirs.threading),
        speedup=speedup,
        times=(ours.shown, theirs.shown),
        notes=notes,
        split=SpeedupSplit(
            Basis.MODELLED, speedup, {name: factors[name] for name in FACTORS if name in factors}, notes
        ),
        top_down=None if grown or asked.level.is_rate else _top_down(ours.leading, theirs.leading, notes),
        sampling_error=error,
        uses=(ours.use, theirs.use) if ours.use and theirs.use else None,
    )


def _answer(side: ModelledCpu, task: Task, asked: Comparison, threads: int | None) -> _Answer:
    case = side.cases[task][asked.kernel]
    if asked.kernel:  # It has no wall time of its own, so it gets its CPU time.
        return _on_the_fastest_core(case)
    try:
        found = side.on_chip(task, threads)
    except NeedsTrace:
        if threads != 1 or task in side.grown:
            raise
        return _on_the_fastest_core(case)
    capacity = case.profile.memory and case.profile.memory.capacity
    if capacity and found.peak_bytes and found.peak_bytes > capacity:
        raise NeedsTrace(
            f"it needs {quantity(found.peak_bytes, 'B')}, and the {side.system.cpu} has {quantity(capacity, 'B')}. "
            "Give its profile more memory.capacity"
        )
    return _of_rate(found, side, asked.level) if asked.level.is_rate else _of_latency(found, side)


def _on_the_fastest_core(case: Case) -> _Answer:
    found = case.leading.at(clock_ghz(case.profile, case.profile.cores[0]))
    factors = {"clock": 1 / found.ghz, "ipc": 1 / found.ipc, "instructions": found.instructions}
    factors |= {} if case.kernel else {"rest": found.seconds / found.user_seconds}
    within = time_range(found.seconds, found.sampling_error, is_kernel=bool(case.kernel))
    return _Answer(found.seconds, within, Threading(1, 1), found, factors)


def _of_latency(found: OnChip, side: ModelledCpu) -> _Answer:
    threading, use = Threading(found.threads, min(found.threads, side.cores)), ChipUse(found.bound, 1, found)
    return _Answer(found.seconds, found.seconds_range, threading, found.leading, _costs(found.factors), use)


def _of_rate(found: OnChip, side: ModelledCpu, level: Level) -> _Answer:
    best = found.throughput
    rate, factors = best.proofs_per_second, _costs(best.factors)
    if level == Level.PER_WATT:
        assert best.proofs_per_joule
        rate, factors["power"] = best.proofs_per_joule, rate / best.proofs_per_joule
    shown, use = found.range_of(rate, found.by_in_flight[best.in_flight]), ChipUse(best.bound, best.in_flight, found)
    return _Answer(1 / rate, shown, Threading(best.threads, side.cores), found.leading, factors, use)


def _costs(factors: Factors) -> dict[str, float]:
    gains = {"cores": 1 / factors.cores, "clock": 1 / factors.ghz, "smt": 1 / factors.smt}
    losses = {"memory": factors.memory, "serial": factors.serial}
    return gains | losses | {"ipc": factors.cpi, "instructions": factors.instructions}


def _speedup(
    asked: Comparison, ours: _Answer, theirs: _Answer, error: float, grown: Grown | None
) -> tuple[Interval, Notes]:
    """An error in the carried instructions cancels. One in the traffic counts as far as memory sets them apart."""
    carried = grown.errors["traffic"] * abs(1 / ours.factors["memory"] - 1 / theirs.factors["memory"]) if grown else 0
    if asked.level == Level.ONE_CORE:
        return ratio_range(ours.cost / theirs.cost, error, carried), ratio_notes()
    assert ours.use and theirs.use
    seconds = min(ours.use.chip.seconds, theirs.use.chip.seconds)
    return chip_ratio_range(ours.cost / theirs.cost, error, carried, seconds), chip_ratio_notes()


def _is_a_change_of_core(before: Case, after: Case) -> bool:
    """The same windows on the same chip. Most of the model's error is then the same on both sides."""

    def chip_of(case: Case) -> tuple[object, ...]:
        cores = [
            (e.count, e.threads_per_core, e.max_ghz, e.all_core_ghz, e.pipeline and e.pipeline.core)
            for e in case.profile.cores
        ]
        return case.profile.name, cores, case.profile.llc, case.profile.memory

    return bool(before.part and after.part) and before.trace is after.trace and chip_of(before) == chip_of(after)


def _sampling_error(before: Case, after: Case) -> float:
    if before.part and after.part and before.trace is after.trace:
        return paired_error(before.leading, after.leading)
    return math.hypot(before.leading.sampling_error, after.leading.sampling_error)


def _top_down(before: Prediction, after: Prediction, notes: Notes) -> TopDownChange:
    ours, theirs = (
        {name: each.share(name) * each.cycles / before.cycles for name in TOPDOWN_LEVEL_1} for each in (before, after)
    )
    saved = {name: Interval(ours[name] - theirs[name]) for name in TOPDOWN_LEVEL_1}
    return TopDownChange(Basis.MODELLED, saved, (ours, theirs), notes)
