"""What a step really takes on cores that it has to itself, without counters. programs/probed.c has the method."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import harmonic_mean
from typing import NamedTuple

from zkprof.campaign.running.steps import Finished, Limits, StepRunner
from zkprof.collectors.hotspots.collector import Hotspots
from zkprof.collectors.hotspots.rules import is_naming, kernel_labeller
from zkprof.collectors.hotspots.samples import SAMPLES_FILE, from_text
from zkprof.collectors.hotspots.symbols import LINUX
from zkprof.collectors.interface import Attempt, Pass
from zkprof.collectors.throughput.collector import IN_FLIGHT, InFlight, Throughput
from zkprof.collectors.trace.building import compiled
from zkprof.collectors.trace.calibration import readings
from zkprof.execution.marks import Marks, marks_in
from zkprof.execution.process import Command
from zkprof.machine.host import profile_of, read_host
from zkprof.machine.placement import CpuPool
from zkprof.messages import say
from zkprof.model.core.description import core_of
from zkprof.provers.interface import Step

_FILE = "probed.txt"
_TIMEOUT_S = 3600
_AS_IT_IS = Attempt(lambda command, _: command)


class Execution(NamedTuple):
    user_s: float
    ghz: float
    shared: float  # the part of it that ran beside a busy SMT sibling
    llc_lifetime_ms: float  # before it and after it

    @property
    def cycles(self) -> float:
        return self.user_s * self.ghz * 1e9


class Region(NamedTuple):
    """Between the marks of one proof, or of several at once."""

    wall_s: float  # without the stops, and the probe's own turns
    page_faults: int
    execution: Execution


class Timer:
    """Runs steps with one worker on each of so many CPUs."""

    def __init__(self, scratch: Path, cpus: int = 1) -> None:
        host = read_host()
        pool, cores = CpuPool.of(host.topology, False), profile_of(host).cores[0]
        assert cores.pipeline and cores.l2
        self._width = core_of(cores.pipeline).parameters.width
        self._is_guest, self._l2_bytes = host.is_guest, cores.l2.size
        self._probe = compiled("probed", [Path(__file__).resolve().with_name("programs") / "probed.c"], ["-pthread"])
        self._steps, self._limits = StepRunner(scratch, say, say), Limits(pool.place(cpus), _TIMEOUT_S)
        self._hotspots = Hotspots.probe(host, pool)

    def _run(self, step: Step, attempt: Attempt, at_once: bool = False) -> Finished:
        def wrap(command: Command, raw: Path) -> Command:
            # The probe goes inside perf, which ends when its own child is stopped.
            whole, probe = attempt.wrap(command, raw), (str(self._probe), str(raw / _FILE), str(self._width))
            at = 0 if at_once else whole.argv.index(command.argv[0])
            return replace(whole, argv=(*whole.argv[:at], *probe, *whole.argv[at:]))

        # The trace's job has audited the outputs.
        step = replace(step, audit=None, outputs=())
        one_each = replace(self._limits, placement=self._limits.placement.model_copy(update={"threads": 1}))
        return self._steps.run(
            step, one_each if at_once else self._limits, self._limits, attempt=Attempt(wrap, attempt.finish)
        )

    def _probed(self, step: Step, attempt: Attempt, at_once: bool = False) -> tuple[Execution, Finished]:
        before = self._llc_lifetime_ms()
        done = self._run(step, attempt, at_once)
        user_s, ghz, shared, _ = map(float, done.raw[_FILE].splitlines()[-1].split())
        rate = (1 / before + 1 / self._llc_lifetime_ms()) / 2
        return Execution(user_s, ghz, shared, 1 / rate if rate else math.inf), done

    def execution(self, step: Step) -> Execution:
        return self._probed(step, _AS_IT_IS)[0]

    def region(self, step: Step) -> Region:
        execution, done = self._probed(step, _AS_IT_IS)
        marks = marks_in(done.raw)
        assert marks
        return _region([marks], execution, done)

    def regions_at_once(self, step: Step) -> Region:
        """One proof on each CPU."""
        throughput = Throughput(cpus=self._limits.placement.cpus)
        attempt = Attempt(lambda command, raw: throughput.wrap(command, Pass(), raw))
        execution, done = self._probed(step, attempt, at_once=True)
        return _region(InFlight.model_validate_json(done.raw[IN_FLIGHT]).marks, execution, done)

    def _llc_lifetime_ms(self) -> float:
        """The neighbours change by the minute."""
        cpu = self._limits.placement.cpus[0]
        return readings(cpu, "lifetime", self._l2_bytes)[0].value if self._is_guest else math.inf

    def samples(self, step: Step, prover: str) -> Counter[str]:
        """By kernel, in user mode. Like a trace, they leave out the runtime's naming of its code."""
        recording = from_text(self._run(step, next(self._hotspots.attempts(Pass()))).raw[SAMPLES_FILE])
        kernel_of, counts = kernel_labeller(prover), Counter[str]()
        for _, thread, stack in recording.samples:
            if not (self._probe.name in thread or stack[-1].endswith(LINUX) or any(map(is_naming, stack))):
                counts[kernel_of(stack)] += 1
        return counts


def _region(proofs: Sequence[Marks], execution: Execution, done: Finished) -> Region:
    *stops, (*_, probing) = (tuple(map(float, line.split())) for line in done.raw[_FILE].splitlines())

    def running_s(marks: Marks) -> float:
        start, stop = marks.start.monotonic_s, marks.stop.monotonic_s
        return marks.wall_s - sum(max(min(ended, stop) - max(began, start), 0) for began, ended in stops)

    faults = proofs[0].stop.page_faults - proofs[0].start.page_faults
    return Region(harmonic_mean(map(running_s, proofs)) * (1 - probing), faults, execution)
