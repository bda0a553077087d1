"""Estimates from small runs, against real runs and traces at a larger size. No constant may be fitted to the latter.

Usage: estimating.py [--write] [FOLDER [ROUNDS [CASE...]]]. With a folder, the runs are kept there, and what they hold
is not run again; with 0 rounds, nothing is. --write renews the provers' growth-errors.toml.
"""

import json
import math
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from campaigns import run_campaign
from chain_files import write_chain
from target import Target, reported

from zkprof.analysis.run_results import recorded_results
from zkprof.collectors.trace.figures.memory import DRAM_LINES
from zkprof.collectors.trace.machines import LINE_BYTES
from zkprof.locations import PROVER_DATA
from zkprof.model.growth.evidence import trace_of
from zkprof.model.growth.extrapolation import TimedSeries, extrapolate, series_in
from zkprof.model.growth.growing import grow
from zkprof.model.growth.law import PROVE
from zkprof.model.growth.validation import GrowthValidation, shipped_validations
from zkprof.quantities import quantity, size_label
from zkprof.results import Gap, Scope
from zkprof.store.run import StoredRun, read_run

ROUNDS, THREADS = 5, 2
_MOST_ERROR, _MOST_TRAFFIC_ERROR = 0.10, 0.25


class Case(NamedTuple):
    prover: str
    known: tuple[int, ...]  # each k for 2^k
    held_out: int
    circuit: str = "exponentiate"
    curve: str = "bn128"
    stage: str = PROVE
    is_traced: bool = False


CASES = {
    "gnark-groth16": Case("gnark-groth16", (12, 14, 16), 20, is_traced=True),
    "arkworks": Case("arkworks", (12, 14, 16), 20, is_traced=True),
    "snarkjs-groth16": Case("snarkjs-groth16", (10, 12, 13, 14), 17, is_traced=True),
    "snarkjs-setup": Case("snarkjs-groth16", (10, 11, 12, 13, 14), 17, stage="setup"),
    "plonky3-keccak": Case("plonky3", (11, 12, 13), 17, "keccak", "koalabear"),
    "plonky3-poseidon2": Case("plonky3", (12, 13, 14), 18, "poseidon2", "koalabear"),
}


class Checked(NamedTuple):
    series: TimedSeries
    metric: str
    error: float
    target: Target


def _measure(case: Case, folder: Path, rounds: int) -> None:
    work = {"prover": case.prover, "circuit": case.circuit, "curve": case.curve, "stages": case.stage}
    # A guest may give its free pages back within seconds, and pay eight times for each fault without a warm-up.
    common = work | {"scopes": "process,region", "threads": THREADS, "warmup": 1}
    largest, large = {"sizes": [case.known[-1]]}, dict[str, object](sizes=[case.held_out])
    if case.prover == "arkworks":
        folder.mkdir(parents=True, exist_ok=True)
        large = dict(zip(("circuit", "wtns"), map(str, write_chain(folder, 2**case.held_out)), strict=True))

    def measure(name: str, asked: Mapping[str, object], collect: str = "time", repeat: int = 1) -> None:
        run_campaign(folder / name, {**common, **asked, "collect": collect, "repeat": repeat})

    # The machine's speed drifts, so each round adds one repeat of every size, and the known ones come first and last.
    measure("known", {"sizes": case.known})
    for repeat in range(1, rounds + 1):
        measure("held-out", large, repeat=repeat)
        measure("known", {"sizes": case.known}, repeat=repeat + 1)
    if case.stage == PROVE:
        measure("known", largest, "hotspots,inventory")
    if case.is_traced:
        measure("known", largest, "trace")
        measure("held-out", large, "trace")


def _name(case: Case, series: TimedSeries, metric: str) -> str:
    where = f"{case.stage}, {series.scope} scope, at {size_label(2**case.held_out)}"
    return f"error of the estimate of {case.prover}'s {metric} on {case.circuit} ({where})"


def _timed(case: Case, series: TimedSeries, real: TimedSeries) -> Iterator[Checked]:
    for metric, row in extrapolate(series, 2**case.held_out, "").figures.items():
        values, unit, name = real.measured(metric)[2**case.held_out], row.unit, _name(case, series, metric)
        if isinstance(row, Gap):
            sys.exit(f"{name}: {row.reason}")
        error = row.value / fmean(values) - 1
        detail = (
            f"{error:+.1%}: estimated {quantity(row.value, unit, row.low, row.high)}; measured "
            f"{quantity(fmean(values), unit)}, the mean of {', '.join(quantity(each, unit) for each in values)}"
        )
        yield Checked(series, metric, error, Target(name, abs(error), _MOST_ERROR, detail))


def _traffic(case: Case, known: StoredRun, series: TimedSeries, large: StoredRun, real: TimedSeries) -> Checked:
    """The worst of the CPUs that the large trace simulated."""
    ran = max((each.work for each in series.rows), key=lambda each: each.amount)
    grown = grow(known, recorded_results(known), ran, PROVE, 2**case.held_out, scope=series.scope, threads=THREADS)
    traced = trace_of(large, real.law, real.rows[0].work, THREADS)
    if not traced:
        return Checked(
            series,
            "dram_bytes",
            math.inf,
            Target(_name(case, series, "dram_bytes"), math.inf, _MOST_TRAFFIC_ERROR, "no trace"),
        )
    trace, first_side = traced
    errors, details = [], []
    for at, geometry in enumerate(trace.setup.geometries):
        pairs = (each.pair(name, at) for each in trace.kernels.values() for name in DRAM_LINES)
        moved = sum(sum(pair[first_side:]) for pair in pairs) * trace.page_sampling * LINE_BYTES
        errors.append(grown.traffic(geometry.llc.bytes, THREADS).dram_bytes / moved - 1)
        details.append(f"{errors[-1]:+.1%} of {quantity(moved, 'B')} below {quantity(geometry.llc.bytes, 'B')}")
    worst = max(errors, key=abs)
    target = Target(_name(case, series, "dram_bytes"), abs(worst), _MOST_TRAFFIC_ERROR, "; ".join(details))
    return Checked(series, "dram_bytes", worst, target)


def _checks(case: Case, folder: Path, rounds: int) -> Iterator[Checked]:
    if rounds:
        _measure(case, folder, rounds)
    known, large = read_run(folder / "known"), read_run(folder / "held-out")
    for series, real in zip(*(series_in(each, recorded_results(each)) for each in (known, large)), strict=True):
        yield from (
            each for each in _timed(case, series, real) if each.metric != "peak_rss" or series.scope == Scope.PROCESS
        )
        if case.is_traced:
            yield _traffic(case, known, series, large, real)


def _write(case: Case, folder: Path, checks: Sequence[Checked]) -> None:
    host, path = read_run(folder / "known").manifest.host, PROVER_DATA / case.prover / "growth-errors.toml"
    assert host
    shipped_validations.cache_clear()
    earlier = shipped_validations().get(case.prover, ())
    validations = [each for each in earlier if each.circuit != case.circuit or case.stage not in each.errors]
    for scope, series in {each.series.scope: each.series for each in checks}.items():
        validations.append(
            GrowthValidation(
                microarchitecture=host.microarchitecture,
                tool=" ".join(series.rows[0].program.split()[:2]).rstrip(","),
                **{key: getattr(series.work, key) for key in ("circuit", "curve", "witness")},
                threads=THREADS,
                scope=scope,
                measured_up_to=2 ** case.known[-1],
                estimated_up_to=2**case.held_out,
                errors={case.stage: {e.metric: round(e.error, 3) for e in checks if e.series.scope == scope}},
            )
        )
    lines = [
        "# Written by `benchmarks/estimating.py --write`. The ranges of estimates are made from these.",
        "format = 1",
    ]
    for each in validations:
        lines += ["", "[[validations]]", *(f"{key} = {json.dumps(value)}" for key, value in each if key != "errors")]
        for stage, errors in each.errors.items():
            lines.append(f"errors.{stage} = {{ {', '.join(f'{name} = {error}' for name, error in errors.items())} }}")
    path.write_text("\n".join([*lines, ""]))


def _targets(folder: Path, rounds: int = ROUNDS, names: Sequence[str] = (), writes: bool = False) -> Iterator[Target]:
    for name in names or CASES:
        checks = list(_checks(CASES[name], folder / name, rounds))
        if writes:
            _write(CASES[name], folder / name, [each for each in checks if math.isfinite(each.error)])
        yield from (each.target for each in checks)


def run() -> Iterator[Target]:
    with tempfile.TemporaryDirectory() as name:
        yield from _targets(Path(name))


if __name__ == "__main__":
    words = [each for each in sys.argv[1:] if each != "--write"]
    with tempfile.TemporaryDirectory() as scratch:
        folder, rounds = Path(words[0] if words else scratch), int(words[1]) if words[1:] else ROUNDS
        targets = list(_targets(folder, rounds, words[2:], "--write" in sys.argv))
    sys.exit(reported(targets))
