"""The default trace's cost beside cachegrind and a native proof, the error of its sampling, and its memory."""

import os
import statistics
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from target import Target

from zkprof.campaign.running.steps import Finished, Limits, StepRunner
from zkprof.collectors.interface import Attempt, CollectorOptions, Pass
from zkprof.collectors.trace.collector import AUTO, Tracing
from zkprof.collectors.trace.engines import DYNAMORIO
from zkprof.collectors.trace.figures.stage import trace_figures
from zkprof.collectors.trace.record import Mode
from zkprof.cpus import find_profile
from zkprof.execution.marks import marks_in
from zkprof.execution.scratch import exclusive_scratch
from zkprof.machine.host import read_host
from zkprof.machine.placement import CpuPool
from zkprof.model.replays import REPLAYS, ReplayRecord, with_replays
from zkprof.provers.circom.snarkjs import SnarkjsGroth16
from zkprof.provers.interface import Step, Workload
from zkprof.results import Scope, figures_in

ROUNDS = 3
_WORKERS = 2
_CPUS = ("i9", "i7", "i5")
_CACHEGRIND = (
    *("valgrind", "-q", "--tool=cachegrind", "--cache-sim=yes", "--branch-sim=yes", "--cachegrind-out-file=/dev/null"),
    *("--I1=32768,8,64", "--D1=49152,12,64", "--LL=37748736,18,64"),  # The i9's, but that it needs 2^k sets.
)
_RANDOM_STORES = "import sys\ndata = bytearray(2**26)\nfor at in range(int(sys.argv[1])): data[at * 40503 % 2**26] = 1"
_MPKI = ("l1i_mpki", "l1d_mpki", "l2_mpki", "llc_mpki", "llc_load_mpki", "branch_mpki")
MOST_ERRORS = {"cycles": 0.03, "dram_bytes": 0.1, **dict.fromkeys(_MPKI, 0.1)}  # of a sampled trace


@dataclass(frozen=True)
class _Bench:
    steps: StepRunner
    limits: Limits
    tracing: Tracing

    def native(self, step: Step, *prefix: str, rehearse: bool = False) -> Finished:
        attempt = Attempt(lambda command, _: replace(command, argv=(*prefix, *command.argv)))
        return self.steps.run(step, self.limits, self.limits, rehearse, attempt)

    def traced(self, step: Step, mode: str, rehearse: bool = False) -> Finished:
        """Its CPU time includes decoding the trace, and replaying it on each CPU."""
        attempt, own_s = next(self.tracing.attempts(Pass(mode=mode))), []

        def finish(raw: Path) -> None:
            began = _cpu_s()
            attempt.finish(raw)
            own_s.append(_cpu_s() - began)

        done = self.steps.run(step, self.limits, self.limits, rehearse, replace(attempt, finish=finish))
        began = _cpu_s()
        files = with_replays({**done.raw, **done.attachments}, self.tracing, is_private=False)
        usage = done.usage.model_copy(update={"cpu_s": done.usage.cpu_s + sum(own_s) + _cpu_s() - began})
        return replace(done, usage=usage, raw={name: each for name, each in files.items() if isinstance(each, str)})

    def default_mode(self, size: int) -> str:
        prover = SnarkjsGroth16()
        return self.tracing.in_mode(Pass(), AUTO, prover.cost(_workload(size), "prove", Scope.PROCESS).cpu_s).mode

    def figures(self, done: Finished) -> dict[tuple[str, str], float]:
        found = trace_figures(done.raw, Scope.PROCESS, True, "", self.tracing.cpu, self.tracing.subjects)
        replays = ReplayRecord.model_validate_json(done.raw[REPLAYS]).cpus
        cycles = {
            ("cycles", f"{cpu} {cores}"): sum(each.totals.cycles for each in replayed.strata)
            for cpu, by_cores in replays.items()
            for cores, replayed in by_cores.items()
        }
        return cycles | {(each.metric, each.work.cpu): each.value for each in figures_in(found) if not each.detail}


def _cpu_s() -> float:
    """With the programs that this one has run."""
    return sum(os.times()[:4])


@contextmanager
def _bench() -> Iterator[_Bench]:
    host = read_host()
    tracing = Tracing().fitted_to(host, CollectorOptions(find_profile(_CPUS[0]), DYNAMORIO, _CPUS)).installed(print)
    if tracing.obstacle:
        sys.exit(f"Cannot trace: {tracing.obstacle}")
    pool = CpuPool.of(host.topology)
    limits = Limits(pool.only(pool.core_types[0]).place(_WORKERS), timeout_s=3600)
    with exclusive_scratch(lambda: print("Waiting for another zkprof")) as scratch:
        yield _Bench(StepRunner(scratch, print, lambda _: None), limits, tracing)


def _workload(size: int) -> Workload:
    return SnarkjsGroth16().workload("exponentiate", "bn128", 2**size, "random")


def _proof(size: int) -> Step:
    return SnarkjsGroth16().step(_workload(size), "prove")


def _region_s(done: Finished) -> float:
    marks = marks_in(done.raw)
    assert marks
    return marks.stop.cpu_s - marks.start.cpu_s


def _in_turns(**timers: Callable[[], float]) -> dict[str, list[float]]:
    rounds = [{name: timer() for name, timer in timers.items()} for _ in range(ROUNDS)]
    return {name: [each[name] for each in rounds] for name in timers}


def _ratio(name: str, ours: list[float], theirs: list[float], limit: float) -> Target:
    ratios = sorted(one / other for one, other in zip(ours, theirs, strict=True))
    seconds = f"{statistics.median(ours):.1f} s beside {statistics.median(theirs):.2f} s"
    return Target(name, statistics.median(ratios), limit, f"{ratios[0]:.3g} to {ratios[-1]:.3g}; {seconds}")


def speed() -> Iterator[Target]:
    with _bench() as bench:
        proof = _proof(12)
        seconds = _in_turns(
            default=lambda: bench.traced(proof, bench.default_mode(12)).usage.cpu_s,
            cachegrind=lambda: bench.native(proof, *_CACHEGRIND).usage.cpu_s,
            mix=lambda: bench.traced(proof, Mode.MIX).usage.cpu_s,
            steady=lambda: _region_s(bench.native(proof, rehearse=True)),
            steady_mix=lambda: _region_s(bench.traced(proof, Mode.MIX, rehearse=True)),
        )
    yield _ratio(
        "the default trace, modelled for three CPUs, over cachegrind", seconds["default"], seconds["cachegrind"], 0.40
    )
    yield _ratio("the mix alone over cachegrind", seconds["mix"], seconds["cachegrind"], 0.25)
    yield _ratio("the mix alone over native, steady", seconds["steady_mix"], seconds["steady"], 3)


def sampling() -> Iterator[Target]:
    with _bench() as bench:
        proof = _proof(16)
        pairs = [(bench.traced(proof, bench.default_mode(16)), bench.native(proof)) for _ in range(ROUNDS)]
        full, samples = bench.figures(bench.traced(proof, Mode.FULL)), [bench.figures(each) for each, _ in pairs]
    ours, native = ([each.usage.cpu_s for each in side] for side in zip(*pairs, strict=True))
    yield _ratio("the default trace of 2^16, modelled, over native", ours, native, 5)
    points = [abs(each[key] - full[key]) for each in samples for key in full if key[0].startswith("opcode_share")]
    yield Target("its mix, in points from the full trace's", 100 * max(points), 1, f"the worst of {ROUNDS} traces")
    for metric, limit in MOST_ERRORS.items():
        errors = [each[key] / full[key] - 1 for each in samples for key in full if key[0] == metric]
        detail = f"{min(errors):+.1%} to {max(errors):+.1%} over {ROUNDS} traces and {len(_CPUS)} CPUs"
        yield Target(f"its {metric}, off the full trace's", max(map(abs, errors)), limit, detail)


def memory() -> Iterator[Target]:
    def stores(count: int) -> Step:
        return Step(name="stores", argv=(sys.executable, "-c", _RANDOM_STORES, str(count)), tool="python")

    with _bench() as bench:
        short, long = (bench.traced(stores(count), Mode.FULL) for count in (10**6, 16 * 10**6))
    peaks = [each.usage.peak_rss_bytes / 2**20 for each in (short, long)]
    stored = [sum(map(len, [*each.raw.values(), *each.attachments.values()])) / 2**20 for each in (short, long)]
    for name, (before, after) in {"peak memory": peaks, "stored bytes": stored}.items():
        detail = f"{after:.1f} MiB beside {before:.1f} MiB"
        yield Target(f"a trace's {name}, for 16 times the work", after / before, 1.1, detail)
