"""The core model's cycles for this host, against measured ones. No parameter may come from this work.

Usage: model.py [--write] [FOLDER [NAME...]]. FOLDER keeps the traces and timings, so that a later call goes on from
there, and only replays them. NAMEs choose the work, by the start of its name. --write stores the points in
profiles/model/host.csv.
"""

import argparse
import json
import math
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from statistics import fmean, median

from campaigns import has_trace, run_profiling
from model_programs import PROGRAMS, command_of
from model_timing import Execution, Timer
from target import Target, reported

from zkprof.campaign.profiling import Profiling, profiling_of
from zkprof.campaign.spec import Campaign
from zkprof.collectors.trace.calibration import LIFETIME, calibrated, measured_cores
from zkprof.cpus import CpuProfile
from zkprof.execution.redirected import StandardInput
from zkprof.execution.scratch import exclusive_scratch
from zkprof.machine.host import modelled_profile_of, read_host
from zkprof.messages import say
from zkprof.model.cases import Case, on_profile
from zkprof.model.from_traces import cases_and_gaps
from zkprof.model.validation import CheckedPoint, time_margin, write_points
from zkprof.provers.command import AnyCommand
from zkprof.provers.interface import Step
from zkprof.results import STAGES, Results, Scope
from zkprof.store.run import read_run, write_whole

_COMMAND, _SNARKJS = "command", "snarkjs-groth16"
_HELD_TO_A_LIMIT = ("setup", "prove")
_MOST_ERROR, _MOST_MEDIAN_ERROR, _MOST_BIAS, _MOST_PROGRAM_ERROR, _MOST_OUTSIDE = 0.15, 0.1, 0.05, 0.2, 0.1
_LARGE_KERNEL, _WITNESS_TRACES = 0.1, 5
_MOST_EXECUTIONS, _ENOUGH_S, _CALIBRATION_S = 21, 2.5, 0.25
_ENOUGH_SAMPLES, _MOST_SAMPLED, _MOST_SHARED = 3000, 40, 0.15
_TRACING = {"collect": "trace", "simulate": "host", "threads": "1", "scopes": "process"}


@dataclass(frozen=True)
class Work:
    """One stage of a prover, or a program."""

    root: Path
    workload: str
    stage: str = _COMMAND
    asked: Mapping[str, object] | None = None  # of a campaign; None for a program

    @property
    def name(self) -> str:
        return f"{self.workload}-{self.stage}" if self.asked else self.workload

    @property
    def folders(self) -> list[Path]:
        """node's start searches for random primes, which moves a stage as short as witness by up to a fifth."""
        further = range(2, _WITNESS_TRACES + 1) if self.stage == "witness" else ()
        return [self.root / "traces" / each for each in (self.name, *(f"{self.name}-{nth}" for nth in further))]

    @cached_property
    def _profiling(self) -> Profiling:
        campaign = Campaign.model_validate({**(self.asked or {"prover": _COMMAND}), **_TRACING, "stages": self.stage})
        if self.asked:
            return profiling_of(campaign, None)
        command = AnyCommand(self.stage, command_of(self.name, self.root / "inputs"), True, StandardInput(), True)
        return Profiling(campaign, {command.name: command}, None)

    @cached_property
    def step(self) -> Step:
        (request,) = self._profiling.requests
        request.prover.install()
        (workload,) = request.workloads
        return request.prover.step(workload, self.stage)

    def trace(self) -> None:
        for folder in self.folders:
            if not has_trace(folder):
                say(f"Tracing {folder.name}")
                run_profiling(folder, self._profiling, fresh=True)

    @property
    def timing_file(self) -> Path:
        return self.root / "timings" / f"{self.name}.json"

    def time(self, timer: Timer) -> None:
        executions: list[Execution] = []
        for _ in range(_MOST_EXECUTIONS):
            executions.append(timer.execution(self.step))
            alone = [each.user_s for each in executions if each.shared <= _MOST_SHARED]
            if sum(alone) >= _ENOUGH_S:
                break
        self.timing_file.parent.mkdir(exist_ok=True)
        write_whole(self.timing_file, [json.dumps({"executions": executions, "samples": self._samples(timer)})])

    def _samples(self, timer: Timer) -> Counter[str]:
        found = Counter[str]()
        for _ in range(_MOST_SAMPLED):
            if self.asked and found.total() < _ENOUGH_SAMPLES:
                found += timer.samples(self.step, str(self.asked["prover"]))
        return found

    def points(self, host: CpuProfile) -> Iterator[CheckedPoint]:
        """The measured cycles are the median of the executions that had the core to themselves."""
        timing = json.loads(self.timing_file.read_text())
        alone = [each for each in map(Execution._make, timing["executions"]) if each.shared <= _MOST_SHARED]
        if not alone:
            sys.exit(f"{self.name} never had a core to itself. Delete {self.timing_file}, and try on an idle host.")
        cycles, ghz = median(each.cycles for each in alone), median(each.ghz for each in alone)
        host = with_lifetime(host, median(each.llc_lifetime_ms for each in alone))
        traces = [{each.kernel: each.leading.at(ghz) for each in _cases(folder, host)} for folder in self.folders]
        samples = Counter[str](timing["samples"])
        for kernel, share in {"": 1, **{name: count / samples.total() for name, count in samples.items()}}.items():
            if share > _LARGE_KERNEL:
                modelled = median(each[kernel].cycles for each in traces)
                yield CheckedPoint(self.workload, traces[0][""].core, self.stage, kernel, modelled, share * cycles)


def _cases(folder: Path, host: CpuProfile) -> list[Case]:
    """Of the whole process, and of each of its kernels."""
    cases, _ = cases_and_gaps(read_run(folder), Results([]))
    if not (own := [each for each in cases if each.is_host and each.scope == Scope.PROCESS]):
        sys.exit(f"The host cannot be modelled. `zkprof report {folder}` says why.")
    return [on_profile(each, host, keeps_misses=True) for each in own]


def with_lifetime(host: CpuProfile, ms: float) -> CpuProfile:
    cores = host.cores[0]
    assert cores.pipeline
    pipeline = cores.pipeline.model_copy(update={LIFETIME: ms if math.isfinite(ms) else None})
    return host.model_copy(update={"cores": (cores.model_copy(update={"pipeline": pipeline}), *host.cores[1:])})


def measured_host(path: Path) -> CpuProfile:
    """As a trace calibrates it, but for longer. The figures are measured once, and kept in `path`."""
    if not path.exists():
        path.write_text(json.dumps(measured_cores(seconds_each=_CALIBRATION_S)))
    host = read_host()
    return calibrated(modelled_profile_of(host), json.loads(path.read_text()), host.is_guest)


def all_work(folder: Path) -> Iterator[Work]:
    def proving(name: str, prover: str, curve: str, size: int, stages: Sequence[str]) -> Iterator[Work]:
        asked = {"prover": prover, "circuit": "exponentiate", "curve": curve, "sizes": [size], "witness": "random"}
        return (Work(folder, f"{name}-{curve}-{size}", stage, asked) for stage in stages)

    yield from (Work(folder, name) for name in PROGRAMS)
    yield from proving("gnark", "gnark-groth16", "bn128", 15, ["prove"])
    yield from proving("arkworks", "arkworks", "bn128", 13, ["prove"])
    yield from proving("plonky3", "plonky3", "goldilocks", 16, ["prove"])
    for size in (12, 14):
        for curve in ("bn128", "bls12381"):
            yield from proving("snarkjs", _SNARKJS, curve, size, STAGES)


def _error(point: CheckedPoint) -> float:
    return point.modelled / point.measured - 1


def _is_outside(points: Sequence[CheckedPoint], at: int) -> bool:
    """Of the range that the other points give, without the allowance for sampling that a report adds."""
    margin = time_margin((*points[:at], *points[at + 1 :]), bool(points[at].kernel))
    return margin is None or abs(points[at].log_error) > margin


def targets(points: Sequence[CheckedPoint]) -> Iterator[Target]:
    for point in points:
        name = f"error of the model's cycles for {point.workload} {point.stage} {point.kernel}".rstrip()
        detail = f"{_error(point):+.1%} of {point.measured:.3g}"
        if point.stage == _COMMAND:
            yield Target(name, abs(_error(point)), _MOST_PROGRAM_ERROR, detail)
        elif point.kernel or point.stage in _HELD_TO_A_LIMIT:
            yield Target(name, abs(_error(point)), _MOST_ERROR, detail)
        else:
            print(f"       {name}: {detail}")
    if errors := [_error(each) for each in points if each.stage != _COMMAND]:
        detail = f"of {len(errors)} stages and kernels"
        yield Target("median error of provers", median(map(abs, errors)), _MOST_MEDIAN_ERROR, detail)
        yield Target("mean signed error of provers", abs(fmean(errors)), _MOST_BIAS, f"{fmean(errors):+.1%}")
    outside = fmean(_is_outside(points, at) for at in range(len(points)))
    margin = time_margin(tuple(points))
    detail = f"of {len(points)}; a stage's range is x or / {math.exp(margin):.2f}" if margin else "too few for a range"
    yield Target("share of points outside the range that the others give", outside, _MOST_OUTSIDE, detail)


def measured_points(folder: Path, work: Sequence[Work]) -> list[CheckedPoint]:
    for each in work:
        each.trace()
    host = measured_host(folder / "calibration.json")
    if untimed := [each for each in work if not each.timing_file.exists()]:
        with exclusive_scratch(partial(say, "Waiting for another zkprof on this machine")) as scratch:
            timer = Timer(scratch)
            for each in untimed:
                say(f"Timing {each.name}")
                each.time(timer)
    return [point for each in work for point in each.points(host)]


def run() -> Iterator[Target]:
    with tempfile.TemporaryDirectory() as name:
        yield from targets(measured_points(Path(name), list(all_work(Path(name)))))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true")
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("names", nargs="*")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, starts = (asked.folder or Path(name)).absolute(), tuple(asked.names or [""])
        work = [each for each in all_work(folder) if each.name.startswith(starts)]
        points = measured_points(folder, work or parser.error("no work has such a name"))
    if asked.write:
        write_points("host", points)
    return reported(targets(points))


if __name__ == "__main__":
    sys.exit(main())
