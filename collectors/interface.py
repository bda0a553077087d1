"""What a collector tells the runner, and what it gets back."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import ClassVar, Self

from zkprof.cpus import CpuProfile
from zkprof.datafiles import Record
from zkprof.execution.process import Command, Usage
from zkprof.machine.host import Host
from zkprof.machine.placement import CpuPool, Placement
from zkprof.results import Row, Scope


class Pass(Record):
    """One of the executions that a collector needs for one repeat."""

    scope: Scope = Scope.PROCESS
    core_type: str = ""  # pins it to one type of a hybrid CPU's cores
    part: int = 0  # tells apart the executions whose output is read together
    mode: str = ""  # such as the sampling rate or the kind of trace, where there is a choice


def scopes_of_one_execution(of_pass: Pass, offered: Sequence[Scope]) -> list[Scope]:
    """For a collector that gets both `process` and `region` from one cold execution."""
    return [scope for scope in offered if (scope == Scope.STEADY) == (of_pass.scope == Scope.STEADY)]


@dataclass(frozen=True)
class CollectorOptions:
    """What a campaign asks of its collectors, besides which jobs to run."""

    target: CpuProfile | None  # None for the host
    engine: str
    simulate: Sequence[str]


@dataclass(frozen=True)
class Attempt:
    """One way to run a pass. Both functions take the folder for the tool's output."""

    wrap: Callable[[Command, Path], Command]
    finish: Callable[[Path], None] = lambda _: None  # after the command has succeeded; may raise StageFailed
    title: str = ""


@dataclass(frozen=True)
class Calibration:
    """A measurement of the machine itself, to compare the stages' figures with."""

    name: str
    argv: Callable[[], tuple[str, ...]]  # builds the program, if need be


@dataclass(frozen=True)
class Execution:
    """What one finished pass left behind."""

    of_pass: Pass
    tool: str  # what did the work
    is_calibration: bool
    placement: Placement
    usage: Usage
    facts: Mapping[str, int]
    raw: Mapping[str, str]
    prover: str = ""  # its name, for a collector that keeps data on each
    notes: Mapping[str, str] = field(default_factory=dict)  # the prover's, on its facts
    scopes: Sequence[Scope] = ()  # that it is reported in


class Collector(Record):
    """An instance holds what `probe` found on one machine. A run stores it, so its output can be read anywhere."""

    name: ClassVar[str]
    description: ClassVar[str]
    metrics: ClassVar[tuple[str, ...]]  # those that get an `unavailable` row where there is no execution
    # False for collectors that count events: they need no warm-up, repeats or retakes.
    measures_time: ClassVar[bool] = True

    tool: str = ""
    cpu: str = ""  # that its figures describe, if not the host
    obstacle: str = ""  # what it cannot measure here, and the cure

    @classmethod
    def probe(cls, host: Host, pool: CpuPool) -> Self:
        """Find out what works here."""
        return cls()

    def fitted_to(self, host: Host, options: CollectorOptions) -> Self:
        """Apply the campaign's options, or raise BadInput. Change nothing on the machine."""
        return self

    def installed(self, say: Callable[[str], None]) -> Self:
        """Build what it needs. If that fails, the result has an obstacle."""
        return self

    def conditions(self) -> dict[str, str]:
        """Return the settings that must be equal for two results to be stored in one run."""
        return {f"the {self.name} collector": self.obstacle or self.tool}

    def why_not(self, scope: Scope) -> str:
        """Say why it can run no execution in this scope, if so."""
        return self.obstacle

    def why_not_unasked(self) -> str:
        """Say why what it can measure here is worth no execution, unless the user names it."""
        return ""

    def why_not_stage(self, prover: str, stage: str) -> str:
        """Say why it has nothing to measure in this prover's stage, if so."""
        return ""

    def for_prover(self, prover: str) -> Self:
        """Return the collector to use for this prover's stages."""
        return self

    def default_workers(self, usual: int, most: int | None) -> int:
        """`usual` is one for each of the host's cores, and `most` the prover's limit."""
        return usual

    def passes(self, scope: Scope) -> list[Pass]:
        """Return the executions that cover a scope. By default, one cold execution covers `process` and `region`."""
        return [Pass(scope=Scope.STEADY if scope == Scope.STEADY else Scope.PROCESS)]

    def scopes_of(self, of_pass: Pass, offered: Sequence[Scope]) -> list[Scope]:
        """Return the scopes that one pass gives figures for."""
        covered = [scope for scope in offered if any(each.scope == of_pass.scope for each in self.passes(scope))]
        return covered or [of_pass.scope]

    def in_mode(self, of_pass: Pass, asked: str, cpu_s: float) -> Pass:
        """Choose a mode for work that should take `cpu_s`."""
        return of_pass

    def slowed(self, of_pass: Pass, seconds: float) -> float:
        """Guess how long that much work takes under this collector."""
        return seconds

    def reuse_key(self) -> str:
        """Return the cache key of its output, besides the work itself. Empty if output is never reused."""
        return ""

    def can_reuse(self, raw: Mapping[str, str], of_pass: Pass) -> bool:
        """Say whether output with the same key has all that is wanted now."""
        return False

    def calibrations(self, pool: CpuPool) -> list[Calibration]:
        return []

    def wrap(self, command: Command, of_pass: Pass, raw_folder: Path) -> Command:
        """Return a command that runs `command` and leaves the tool's output in `raw_folder`."""
        return command

    def finish(self, of_pass: Pass, raw_folder: Path) -> None:
        """After the command has succeeded, reduce the tool's output to what the run keeps. May raise StageFailed."""

    def attempts(self, of_pass: Pass) -> Iterator[Attempt]:
        """Yield the ways to try, each only if the one before has failed."""
        yield Attempt(lambda command, folder: self.wrap(command, of_pass, folder), partial(self.finish, of_pass))

    def afterwards(self, placement: Placement, usage: Usage) -> dict[str, str]:
        """Look at the machine just after an execution, and return further files to keep with it."""
        return {}

    def check(self, raw: Mapping[str, str]) -> None:
        """Raise StageFailed unless the tool's output is whole."""

    def figures(self, executions: Sequence[Execution], scope: Scope) -> Sequence[Row]:
        """Read the parts of one repeat. A pure function."""
        raise NotImplementedError
