"""Replaying a trace's windows on a CPU's cores, and the record of that which its job keeps.

Windows hold addresses and branch outcomes, which can reveal a witness. Those of private work stay in the cache.
"""

import copy
import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import Field, ValidationError
from threadpoolctl import threadpool_limits

from zkprof.collectors.trace.building import CannotBuild
from zkprof.collectors.trace.collector import Tracing
from zkprof.collectors.trace.figures.stage import Subject
from zkprof.collectors.trace.kernel_record import KernelTrace, kernel_trace_in
from zkprof.collectors.trace.machines import LINE_BYTES
from zkprof.collectors.trace.record import WINDOWS, Mode, Summary, summary_in
from zkprof.cpus import Cores, CpuProfile
from zkprof.datafiles import Record
from zkprof.digests import keyed_digest
from zkprof.errors import BadInput
from zkprof.execution.pruning import mark_used, prune
from zkprof.locations import PROFILES, cache_folder, private_cache
from zkprof.model.core.description import core_of
from zkprof.model.core.prediction import clock_ghz, sustained_gb_s
from zkprof.model.core.totals import Stratum
from zkprof.store.reuse import Files
from zkprof.store.run import replacing, write_whole

if TYPE_CHECKING:
    from zkprof.collectors.trace.windows import Windows
    from zkprof.model.core.simulator import Replay

REPLAYS = "replays.json"
_FOLDER = "windows"  # of the cache
_SIMULATOR = (
    *("native/*.[ch]", "simulator.py", "instructions.py", "structures.py"),
    *("estimation.py", "events.py", "controls.py", "late_prefetches.py", "alterations.py", "neighbours.py"),
)


class NeedsTrace(Exception):
    """A stored trace cannot answer. The message gives the cause and the cure."""


class Replayed(Record):
    """One trace on one type of core."""

    key: str  # a digest of the simulator, and of all that it was told of the CPU
    core: str
    ghz: float
    strata: tuple[Stratum, ...]


class ReplayRecord(Record):
    format: Literal[1] = 1
    windows: str = Field(pattern=r"^[0-9a-f]+$")  # their name in the cache: a keyed digest
    cpus: dict[str, dict[str, Replayed]] = {}  # by the names of the CPU and of the type of core


@dataclass(frozen=True)
class Target:
    """One type of core, with the machine of the trace whose misses and mispredictions it gets."""

    profile: CpuProfile
    cores: Cores
    machine: int
    workers: int
    without: tuple[str, ...] = ()  # kinds of event
    most_windows: int = 0  # on each side of the marks, or 0 for all
    llc_misses: float = 1  # a factor on those of data

    @property
    def ghz(self) -> float:
        return clock_ghz(self.profile, self.cores, self.workers)

    @property
    def memory(self) -> tuple[tuple[float, float, float], tuple[float, float, float], float, float]:
        """The fields of a MemoryTiming."""
        own, dram = self.cores.pipeline, self.profile.memory
        assert own and dram and dram.latency_ns
        gb_s = min(own.core_gb_s, sustained_gb_s(dram))
        loads = (own.l2_cycles, own.llc_cycles, max(dram.latency_ns * self.ghz, own.llc_cycles))
        lines = (own.l2_line_cycles, own.llc_line_cycles, LINE_BYTES / gb_s * self.ghz)
        return loads, lines, own.page_walk_cycles, own.page_entry_loads

    @cached_property
    def key(self) -> str:
        assert self.cores.pipeline
        told = [core_of(self.cores.pipeline).model_dump_json(), self.memory, self.ghz, self.machine, self.without]
        told += [self.most_windows, float(self.llc_misses), self.cores.pipeline.llc_lifetime_ms]
        return hashlib.sha256(json.dumps([_simulator_digest(), *told]).encode()).hexdigest()[:16]


@cache
def _simulator_digest() -> str:
    folder = Path(__file__).with_name("core")
    paths = [*(path for each in _SIMULATOR for path in sorted(folder.glob(each))), PROFILES / "cores/instructions.toml"]
    return hashlib.sha256(b"".join(map(Path.read_bytes, paths))).hexdigest()


@dataclass(frozen=True, eq=False)
class StoredTrace:
    """A finished trace that has, or had, windows."""

    raw: Mapping[str, str]
    record: ReplayRecord
    attachment: Path | bytes | None = None  # its windows, if the run has them

    @property
    def summary(self) -> Summary:
        return summary_in(self.raw)

    @property
    def busy_threads(self) -> int:
        """At most. They set the clock of its replays."""
        return min(self.summary.setup.workers, self.summary.threads)

    @property
    def kernels(self) -> KernelTrace:
        return kernel_trace_in(self.raw)

    @property
    def windows(self) -> "Windows":
        from zkprof.collectors.trace.windows import Windows  # Its libraries are slow to import.

        if isinstance(self.attachment, bytes):
            return Windows.from_bytes(self.attachment)
        path = self.attachment or cache_folder() / _FOLDER / f"{self.record.windows}.npz"
        try:
            return Windows.from_bytes(path.read_bytes())
        except FileNotFoundError:
            raise NeedsTrace(
                f"the trace's {WINDOWS} is neither in the run nor in this cache. For your own circuit or command, it "
                "stays in the cache of the machine that traced it. Run this there, or trace again with --fresh"
            ) from None
        except ValueError as fault:
            raise NeedsTrace(f"{path} cannot be read: {fault}. Trace again with --fresh") from None

    def replayed(self, target: Target) -> Replayed:
        """From the record, from the cache, or anew. Raises NeedsTrace if that takes windows that are not at hand."""
        recorded = (each for by_cores in self.record.cpus.values() for each in by_cores.values())
        return next((each for each in recorded if each.key == target.key), None) or self._from_cache(target)

    @cached_property
    def _known(self) -> dict[str, Replayed]:
        return {}

    def _from_cache(self, target: Target) -> Replayed:
        path = cache_folder() / _FOLDER / f"{self.record.windows}-{target.key}.json"
        if target.key not in self._known:
            mark_used(path)
            try:
                self._known[target.key] = Replayed.model_validate_json(path.read_bytes())
            except (OSError, ValidationError):
                self._known[target.key] = self._anew(target)
                with suppress(OSError):  # A run can be read with a cache that cannot be written.
                    private_cache()
                    write_whole(path, [self._known[target.key].model_dump_json()])
        return self._known[target.key]

    def _anew(self, target: Target) -> Replayed:
        from zkprof.model.core.estimation import estimated  # Its libraries are slow to import.
        from zkprof.model.core.simulator import MemoryTiming

        assert target.cores.pipeline
        instructions = {
            (bool(side), kernel): count
            for kernel, counts in self.kernels.kernels.items()
            for side, count in enumerate(counts.instructions)
            if count
        }
        replay, core = _replay_for(self, target), core_of(target.cores.pipeline)
        try:
            with threadpool_limits(1):  # On matrices this small, the other threads of BLAS would only spin.
                if target.cores.pipeline.llc_lifetime_ms:
                    replay = _beside_neighbours(replay, self.summary, target)
                strata = estimated(replay, core, MemoryTiming(*target.memory), target.machine, instructions)
        except CannotBuild as reason:
            raise NeedsTrace(str(reason)) from None
        return Replayed(key=target.key, core=target.cores.pipeline.core, ghz=target.ghz, strata=strata)


@lru_cache(maxsize=1)  # Windows take about 100 MB.
def _decoded(trace: StoredTrace, most_windows: int) -> "Replay":
    from zkprof.model.core.alterations import thinned
    from zkprof.model.core.estimation import without_long_strings
    from zkprof.model.core.simulator import Replay

    windows = trace.windows
    if not len(windows.windows):
        raise NeedsTrace("it is too short for a sample of its instructions. Use a larger size")
    if trace.summary.setup.mode == Mode.SAMPLED:
        windows = _without_totals_from_l2(windows)
    return Replay(without_long_strings(thinned(windows, most_windows) if most_windows else windows))


def _without_totals_from_l2(windows: "Windows") -> "Windows":
    """L1 holds a few pages, so a sample of the pages can be far out in its misses. The windows' L1s are whole."""
    from zkprof.collectors.trace.windows import EventKind, Level

    own = windows.totals
    is_miss = own["kind"] <= EventKind.FETCH_MISS
    return replace(windows, totals=own[~(is_miss & (own["level"] == Level.L2)) | own["is_in_string"]])


def _replay_for(trace: StoredTrace, target: Target) -> "Replay":
    from zkprof.model.core.alterations import with_llc_misses, without_events

    replay = copy.copy(_decoded(trace, target.most_windows))
    if target.without:
        replay.windows = without_events(replay.windows, target.without)
    if target.llc_misses != 1:
        replay.windows = with_llc_misses(replay.windows, target.machine, target.llc_misses)
    return replay


def _beside_neighbours(replay: "Replay", summary: Summary, target: Target) -> "Replay":
    from zkprof.model.core.neighbours import SharedLlc, beside_neighbours
    from zkprof.model.core.simulator import MemoryTiming

    cores, llc = target.cores, target.profile.llc
    assert cores.pipeline and cores.pipeline.llc_lifetime_ms and cores.l2 and llc
    lifetime = cores.pipeline.llc_lifetime_ms * 1e6 * target.ghz * min(target.workers, cores.count)
    misses = (
        sum(each) * summary.curve_sampling for each in zip(*(side.curve_misses for side in summary.counts), strict=True)
    )
    shared = SharedLlc(cores.l2.size, llc.size, lifetime, summary.curve_bytes, tuple(misses))
    return beside_neighbours(replay, core_of(cores.pipeline), MemoryTiming(*target.memory), target.machine, shared)


def trace_in(raw: Mapping[str, str], job_folder: Path) -> StoredTrace | None:
    """None for a trace from before there were windows."""
    if REPLAYS not in raw:
        return None
    attachment = job_folder / WINDOWS
    return StoredTrace(raw, ReplayRecord.model_validate_json(raw[REPLAYS]), attachment if attachment.exists() else None)


def lacks(profile: CpuProfile) -> list[str]:
    """The keys without which it cannot be modelled."""
    lacking = {
        "[cores.pipeline]": not all(each.pipeline for each in profile.cores),
        "memory.latency_ns": not (profile.memory and profile.memory.latency_ns),
        "cores.max_ghz": not all(each.max_ghz or each.base_ghz for each in profile.cores),
    }
    return [key for key, is_lacking in lacking.items() if is_lacking]


def targets_of(profile: CpuProfile, subject: Subject, trace: StoredTrace) -> Iterator[Target]:
    """A type of core that too few workers were traced to reach gets the fastest type's misses."""
    setup = trace.summary.setup
    for cores, machine in zip(profile.cores, subject.machines, strict=True):
        geometry = (machine if machine.geometry in setup.geometries else subject.machines[0]).geometry
        yield Target(profile, cores, setup.geometries.index(geometry), trace.busy_threads)


def with_replays(files: Files, tracing: Tracing, is_private: bool) -> Files:
    """Return a finished trace's files as its run keeps them."""
    texts = {name: content for name, content in files.items() if isinstance(content, str)}
    kept = dict[str, str | bytes](texts if is_private else files)
    if not isinstance(windows := files.get(WINDOWS), bytes):
        return kept
    trace = StoredTrace(texts, ReplayRecord(windows=keyed_digest(windows)), windows)
    prune(cache_folder() / _FOLDER, "*.json")  # Replays can be made again. Private windows have no other copy.
    if is_private:
        with replacing(private_cache() / _FOLDER / f"{trace.record.windows}.npz") as file:
            file.write(windows)
    cpus = {}
    for subject in tracing.subjects:
        if (profile := tracing.modelled_profile(subject)) and not lacks(profile):
            with suppress(NeedsTrace, BadInput):  # The trace is good all the same, and reading it gives the reason.
                targets = targets_of(profile, subject, trace)
                cpus[subject.name] = {each.cores.name: trace.replayed(each) for each in targets}
    return kept | {REPLAYS: trace.record.model_copy(update={"cpus": cpus}).model_dump_json()}
