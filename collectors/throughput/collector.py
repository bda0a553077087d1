"""The `throughput` collector: as many proofs at once as the host has room for."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from zkprof.collectors.interface import Collector, Execution, Pass, scopes_of_one_execution
from zkprof.datafiles import Record
from zkprof.execution.marks import Marks
from zkprof.execution.process import Command
from zkprof.machine.host import Host
from zkprof.machine.placement import CpuPool
from zkprof.results import Figure, Scope, notes_of

IN_FLIGHT = "in-flight.json"


class InFlight(Record):
    """What at_once.py writes."""

    wall_s: tuple[float, ...]
    marks: tuple[Marks, ...]
    places: int  # for proofs, on the CPUs


class Throughput(Collector):
    name = "throughput"
    description = "proofs a second, with a proof on each hardware thread, or on each --threads of them"
    metrics = ("measured_proof_rate",)

    cpus: tuple[int, ...] = ()

    @classmethod
    def probe(cls, host: Host, pool: CpuPool) -> Self:
        return cls(cpus=pool.place(pool.hardware_threads).cpus)

    def default_workers(self, usual: int, most: int | None) -> int:
        return 1

    def why_not_stage(self, prover: str, stage: str) -> str:
        """A command runs in the user's own directory, where its copies would overwrite each other's files."""
        return "" if stage == "prove" and prover != "command" else "only a prover's proofs are run many at once"

    def scopes_of(self, of_pass: Pass, offered: Sequence[Scope]) -> list[Scope]:
        return scopes_of_one_execution(of_pass, offered)

    def slowed(self, of_pass: Pass, seconds: float) -> float:
        return 2 * seconds

    def wrap(self, command: Command, of_pass: Pass, raw_folder: Path) -> Command:
        threads = min(int(command.env["ZKPROF_THREADS"]), len(self.cpus))
        firsts = range(0, len(self.cpus) - threads + 1, threads)
        places = [",".join(map(str, self.cpus[first : first + threads])) for first in firsts]
        program = (sys.executable, "-I", str(Path(__file__).with_name("at_once.py")))
        return replace(command, argv=(*program, str(raw_folder), *places, "--", *command.argv))

    def figures(self, executions: Sequence[Execution], scope: Scope) -> list[Figure]:
        (execution,) = executions
        found = InFlight.model_validate_json(execution.raw[IN_FLIGHT])
        seconds = [each.wall_s for each in found.marks] if scope != Scope.PROCESS and found.marks else found.wall_s
        notes = notes_of("more proofs would not fit in memory" if len(seconds) < found.places else "")
        return [
            Figure(
                "measured_proof_rate",
                sum(1 / each for each in seconds),
                execution.tool,
                notes,
                detail=str(len(seconds)),
            )
        ]
