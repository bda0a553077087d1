"""The figures of a trace by kernel."""

from collections.abc import Iterator, Sequence

from zkprof.collectors.hotspots.figures import sampling_interval
from zkprof.collectors.trace.figures.code import mix_figures
from zkprof.collectors.trace.figures.code_paths import hidden_note
from zkprof.collectors.trace.figures.memory import DRAM_LINES, MISSES, level_note
from zkprof.collectors.trace.figures.stage import Subject, method_of, on_machine, source_of, unsimulated
from zkprof.collectors.trace.kernel_record import KernelCounts, KernelTrace
from zkprof.collectors.trace.machines import LINE_BYTES
from zkprof.collectors.trace.record import FROM_SLICES
from zkprof.results import Basis, Caveat, Figure, Gap, IntervalKind, Note, Row, Tool, Work, evolve, notes_of
from zkprof.results.catalogue import OPCODE_SHARES
from zkprof.results.kernels import KERNELS

METRICS = ("instructions", "instruction_share", *OPCODE_SHARES, "llc_load_mpki")
_SHARES = (*OPCODE_SHARES, "opcode_group_share")
_LEVELS = ("l1i", "l1d", "l2", "llc", "llc_load", "branch")
_L2_FILLS = ("l2_load_misses", "l2_store_misses", "prefetches")
_FEWEST_SAMPLES = 400  # for 5 points, at worst
_FEWEST_INSTRUCTIONS = 10**6  # hundreds of stack samples
_FEWEST_SAMPLED_MISSES = 1600  # 25 pages' worth, for about a fifth at worst
_LEAST_SHARE_FOR_SLICES = 0.05  # of the instructions, so that dozens of slices meet it
_NOTABLE = 0.1
_LARGER = "Use a larger size"


def kernel_figures(trace: KernelTrace, is_whole: bool, tool: str, lead: str, subjects: Sequence[Subject]) -> list[Row]:
    """The figures that hold for any CPU stand under `lead`."""
    scope, setup = _Scope(trace, 0 if is_whole else 1), trace.setup
    notes = notes_of(hidden_note(setup), scope.caveats())
    method, source = method_of(setup), f"by kernel: {source_of(setup, tool)}"
    rows: list[Row] = []
    for kernel in sorted(trace.kernels, key=[*KERNELS, *trace.kernels].index):
        counts = trace.kernels[kernel]
        for cpu, found in [(lead, scope.of_code(counts)), *((e.name, scope.of_cpu(counts, e)) for e in subjects)]:
            work = Work(cpu=cpu)
            rows += [
                evolve(row, work=work, kernel=kernel, source=source, method=method, tool=Tool.KERNEL_TRACE)
                for row in found
            ]
    return [row.noting(notes) if notes and isinstance(row, Figure) else row for row in rows]


class _Scope:
    def __init__(self, trace: KernelTrace, first_side: int) -> None:
        self._trace, self._first_side = trace, first_side
        self._instructions = sum(self._in_scope(each.instructions) for each in trace.kernels.values())

    def _in_scope(self, pair: Sequence[int]) -> int:
        return sum(pair[self._first_side :])

    def caveats(self) -> Iterator[Note]:
        if self._in_scope(self._trace.unnamed_instructions) > _NOTABLE * self._instructions:
            yield Note(
                "over a tenth of the instructions are in code without a name, which may hide their kernel",
                Caveat.UNNAMED_SAMPLES,
            )
        if self._in_scope(self._trace.cut_instructions) > _NOTABLE * self._instructions:
            yield Note(
                "over a tenth of the stacks end early, in code without frame pointers, which may hide their kernel",
                Caveat.CUT_STACKS,
            )

    def of_code(self, counts: KernelCounts) -> Iterator[Row]:
        instructions, samples = self._in_scope(counts.instructions), self._in_scope(counts.samples)
        yield Figure("instructions", instructions, basis=Basis.TRACED)
        yield Figure("instruction_share", instructions / self._instructions, basis=Basis.TRACED)
        if samples >= _FEWEST_SAMPLES:
            mix = {form: self._in_scope((form.outside, form.between)) for form in counts.forms}
            for each in mix_figures(mix):
                if each.metric in _SHARES:
                    low, high = sampling_interval(round(each.value * samples), samples)
                    low, high = min(low, each.value), max(high, each.value)
                    yield evolve(each, low=low, high=high, interval=IntervalKind.SAMPLING)
        elif instructions:
            reason = f"the kernel has too few instructions for a sample of its mix. {_LARGER}"
            yield from (Gap(metric, reason) for metric in OPCODE_SHARES)

    def of_cpu(self, counts: KernelCounts, subject: Subject) -> Iterator[Row]:
        setup, instructions = self._trace.setup, self._in_scope(counts.instructions)
        if not instructions:
            return
        if gaps := unsimulated(subject, setup, ["llc_load_mpki"]):
            yield from gaps
            return
        machines = subject.machines_for(setup.workers)
        for machine in machines:
            at = setup.geometries.index(machine.geometry)
            rows = [self._simulated("dram_bytes", counts, DRAM_LINES, at, LINE_BYTES)]
            for level in _LEVELS:
                note, rate = level_note(level), f"{level}_mpki"
                rows.append(self._simulated(f"{level}_misses", counts, MISSES[level], at, 1, note))
                if instructions < _FEWEST_INSTRUCTIONS:
                    rows.append(Gap(rate, f"the kernel has too few instructions for a rate. {_LARGER}"))
                else:
                    rows.append(self._simulated(rate, counts, MISSES[level], at, 1000 / instructions, note))
            yield from on_machine(rows, machine, setup.workers, is_hybrid=len(machines) > 1)

    def _simulated(
        self, metric: str, counts: KernelCounts, counters: Sequence[str], at: int, factor: float, note: str = ""
    ) -> Row:
        pairs = [counts.pair(name, at) for name in counters]
        count, sampling = sum(map(self._in_scope, pairs)), self._trace.page_sampling
        too_few = Gap(metric, "a sampled trace has too few of these for this kernel. Use --trace full")
        if sampling > 1 and counters[0] in FROM_SLICES:
            share = self._in_scope(counts.instructions) / self._instructions
            if not (counted := self._in_scope(counts.slice_instructions)) or share < _LEAST_SHARE_FOR_SLICES:
                return too_few
            scale, sample = self._in_scope(counts.instructions) / counted, "from the slices"
            if counters == MISSES["l1d"] and count:  # What the pages counted is scaled already.
                fills = sampling * sum(self._in_scope(counts.pair(name, at)) for name in _L2_FILLS)
                scale, sample = scale + (1 - scale) * min(fills / count, 1), "from the slices and the pages"
        elif sampling > 1 and count < _FEWEST_SAMPLED_MISSES:
            return too_few
        else:
            scale, sample = sampling, f"from one page in {sampling}"
        notes = notes_of(f"{sample}, with no interval" if sampling > 1 else None, note)
        return Figure(metric, count * scale * factor, "", notes, basis=Basis.SIMULATED)
