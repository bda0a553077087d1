"""The `counters` collector: one group of hardware events for each execution, so that none is multiplexed."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

from zkprof.collectors.interface import Collector, Execution, Pass
from zkprof.collectors.perf import command as perf_command
from zkprof.collectors.perf.command import Refused, try_events
from zkprof.collectors.perf.families import GENERIC, EventGroup, Family, family_for
from zkprof.collectors.perf.figures import HARDWARE_METRICS, hardware_figures, readings_of, software_figures
from zkprof.collectors.perf.formulas import Reading
from zkprof.collectors.perf.output.lines import NOT_COUNTED
from zkprof.collectors.perf.output.stat import Privilege, split_event
from zkprof.datafiles import Record
from zkprof.execution.process import Command
from zkprof.machine import kernel
from zkprof.machine.host import Host
from zkprof.machine.placement import CpuPool
from zkprof.results import Gap, Row, Scope, evolve

# Not page-faults: perf's hook would slow each fault and add to the counts, and `time` has them for free.
_SOFTWARE = ("task-clock", "context-switches", "cpu-migrations")


class CoreRecipe(Record):
    """What can be counted on one type of core, found by trying."""

    core_type: str
    pmu: str
    family: Family
    groups: tuple[tuple[str, ...], ...]  # of keys, each one that the hardware counts at once
    refused: dict[str, str]  # key: why it is in no group


class Counters(Collector):
    name = "counters"
    description = "top-down shares, IPC, loads, stores, LLC and branch MPKI, with perf"
    metrics = HARDWARE_METRICS

    recipes: tuple[CoreRecipe, ...] = ()
    user_only: bool = False
    is_guest: bool = False

    @classmethod
    def probe(cls, host: Host, pool: CpuPool) -> Self:
        tool = perf_command.perf_version()
        if not tool:
            return cls(obstacle=perf_command.missing_perf())
        try:
            software = try_events(_SOFTWARE, pool.place(1).cpus)
        except Refused as said:
            return cls(tool=tool, obstacle=perf_command.forbidden(str(said), needed=2))
        recipes = [_probe_cores(host, pool.only(core_type), core_type) for core_type in pool.core_types]
        obstacle = ""
        if not any(recipe.groups for recipe in recipes):
            recipes = recipes[:1]
            obstacle = (
                "this guest has no hardware counters. Turn on the hypervisor's virtual PMU, use bare metal, "
                if host.is_guest
                else "the kernel offers no hardware counters. Use a kernel that knows this CPU, "
            ) + "or bring perf output from another machine with `zkprof import`"
        return cls(
            tool=tool,
            obstacle=obstacle,
            recipes=tuple(recipes),
            user_only=any(split_event(count.event).privilege == Privilege.USER for count in software),
            is_guest=host.is_guest,
        )

    def conditions(self) -> dict[str, str]:
        return super().conditions() | {"counting kernel work": "off" if self.user_only else "on"}

    def why_not(self, scope: Scope) -> str:
        return perf_command.why_no_gate(self.tool, scope) if self.recipes else self.obstacle

    def why_not_unasked(self) -> str:
        return self.obstacle  # Only software events are left.

    def passes(self, scope: Scope) -> list[Pass]:
        return [
            Pass(scope=scope, core_type=recipe.core_type, part=part)
            for recipe in self.recipes
            for part in range(max(len(recipe.groups), 1))  # Software events need no group.
        ]

    def wrap(self, command: Command, of_pass: Pass, raw_folder: Path) -> Command:
        recipe = self._recipe(of_pass)
        events = [_spelling(recipe.family, recipe.pmu, recipe.groups[of_pass.part])] if recipe.groups else []
        if of_pass.part == 0:
            events += _SOFTWARE
        return perf_command.under_perf(command, events, raw_folder, gated=of_pass.scope != Scope.PROCESS)

    def check(self, raw: Mapping[str, str]) -> None:
        perf_command.read_output(raw)

    def figures(self, executions: Sequence[Execution], scope: Scope) -> list[Row]:
        recipe = self._recipe(executions[0].of_pass)
        totals = [perf_command.read_output(execution.raw).totals() for execution in executions]
        if self.obstacle:
            rows: list[Row] = [Gap(metric, self.obstacle) for metric in self.metrics]
        else:
            readings, privilege = readings_of(recipe.family, totals)
            readings += [Reading(key, None, reason) for key, reason in recipe.refused.items()]
            rows = hardware_figures(recipe.family, readings, privilege, self.is_guest)
        source = f"{self.tool}, on {executions[0].tool}"
        return [evolve(row, source=source, core_type=recipe.core_type) for row in rows + software_figures(totals[0])]

    def _recipe(self, of_pass: Pass) -> CoreRecipe:
        return next(recipe for recipe in self.recipes if recipe.core_type == of_pass.core_type)


def _spelling(family: Family, pmu: str, keys: Sequence[str]) -> str:
    return "{" + ",".join(family.events[key].spelling(pmu) for key in keys) + "}"


def _probe_cores(host: Host, pool: CpuPool, core_type: str) -> CoreRecipe:
    cpus = pool.place(1).cpus
    family = family_for(host.signature, core_type)
    pmu, folder = _core_pmu(cpus[0])
    width = kernel.read(folder / "caps/slots") if folder else ""
    if width and int(width, 0):
        family = family.with_constant("width", int(width, 0))
    if family.name == GENERIC and not core_type:
        pmu = ""

    def obstacle_to(keys: Sequence[str]) -> str:
        try:
            counts = try_events([_spelling(family, pmu, keys)], cpus)
        except Refused as said:
            return f"refused by perf ({said})"
        for count in counts:
            if count.value is None or count.counted_pct < 99:
                return count.absent or NOT_COUNTED
        return ""

    groups: list[tuple[str, ...]] = []
    refused: dict[str, str] = {}
    if not obstacle_to(["clock"]):
        groups = [keys for group in family.groups for keys in fitted(group, obstacle_to, refused)]
    # A group that another one contains needs no execution of its own.
    groups = [keys for keys in dict.fromkeys(groups) if not any(set(keys) < set(other) for other in groups)]
    refused = {key: reason for key, reason in refused.items() if not any(key in group for group in groups)}
    return CoreRecipe(core_type=core_type, pmu=pmu, family=family, groups=tuple(groups), refused=refused)


def fitted(
    group: EventGroup, obstacle_to: Callable[[Sequence[str]], str], refused: dict[str, str]
) -> list[tuple[str, ...]]:
    """Split a group until each part is counted all the time. SMT, the NMI watchdog and guests leave fewer counters."""
    lead, waiting = group.lead, list(group.events)
    if not obstacle_to([*lead, *waiting]):
        return [(*lead, *waiting)]
    if reason := obstacle_to(lead):
        refused |= dict.fromkeys(lead, reason)
        lead = EventGroup.model_fields["lead"].default
    parts: list[tuple[str, ...]] = [lead] if not obstacle_to(lead) else []
    for key in waiting:
        if parts and not obstacle_to([*parts[-1], key]):
            parts[-1] += (key,)
        elif reason := obstacle_to([*lead, key]):
            refused[key] = reason
        else:
            parts.append((*lead, key))
    return parts


def _core_pmu(cpu: int) -> tuple[str, Path | None]:
    folders = kernel.pmu_folders()
    for name, folder in folders.items():
        if name.startswith(("cpu_", "armv")) and cpu in kernel.cpu_list(kernel.read(folder / "cpus")):
            return name, folder
    return "cpu", folders.get("cpu")
