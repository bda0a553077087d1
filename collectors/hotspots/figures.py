"""From samples to shares: by kernel, by function, by the study's categories, and of wall time."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from operator import itemgetter

from zkprof.collectors.hotspots.rules import (
    category_labeller,
    has_own_rules,
    hidden_categories,
    is_plumbing,
    is_whole,
    kernel_labeller,
)
from zkprof.collectors.hotspots.samplers.lost_callers import INFERRED
from zkprof.collectors.hotspots.samples import Recording, Sampler, Stack
from zkprof.collectors.hotspots.symbols import LINUX, is_named
from zkprof.collectors.hotspots.timeline import wall_shares, windows
from zkprof.execution.process import Usage
from zkprof.quantities import counted, percent
from zkprof.results import Caveat, Figure, IntervalKind, Note, Notes, Row, RowStatus, evolve, notes_of
from zkprof.results.catalogue import CATEGORY_SHARES
from zkprof.results.intervals import Z_95, Interval
from zkprof.results.kernels import KERNELS, OTHER

_OF_WALL_TIME = ("kernel_wall_share", "serial_time_share")
METRICS = ("kernel_share", "function_share", *CATEGORY_SHARES, *_OF_WALL_TIME)
_BY_LIBRARY = ("big_integer_share", "field_arithmetic_share")
FEWEST_SAMPLES = 20
_FUNCTIONS, _CALLERS = 50, 30
FEWEST_WINDOWS = 10
_NOTABLE = 0.1  # of the samples, that lack a name or a whole stack
_NOTABLE_IN_LIBC = 0.002
ALLOW_LINUX = "Allow Linux to be sampled with: sudo sysctl kernel.perf_event_paranoid=1"
_HIDDEN_FROM_NODE = "node's own profiler does not see it. Allow perf, as `zkprof doctor` says"
_USER_ONLY = Note("user mode only", Caveat.USER_MODE)
_NO_NAMES = Note("over a tenth of the samples have no name, so named shares are too low", Caveat.UNNAMED_SAMPLES)
_CUT_STACKS = Note(
    "over a tenth of the stacks end early, in code without frame pointers, so callers get too little", Caveat.CUT_STACKS
)
_INFERRED_CALLERS = "samples in code that overwrites the frame pointer take the callers of the nearest other one"
_UNKNOWN_LIBRARY = (
    "no sample is in a library that zkprof knows for this, and the program may have its own. See its functions"
)
_SAMPLER_NOTES = {
    Sampler.CYCLES: Note("sampled by cycles, so shares follow the clock's speed", Caveat.BY_CYCLES),
    Sampler.NODE: Note(
        "perf could not run, so these are samples of the JavaScript threads alone, running or blocked",
        Caveat.JAVASCRIPT_ONLY,
    ),
}


def sampling_interval(count: int, total: int) -> tuple[float, float]:
    """Wilson's 95% interval, which holds near 0 and 1 too."""
    centre = (count + Z_95**2 / 2) / (total + Z_95**2)
    margin = Z_95 * math.sqrt(count * (total - count) / total + Z_95**2 / 4) / (total + Z_95**2)
    return centre - margin if count else 0.0, centre + margin if count < total else 1.0


def why_crowded(usage: Usage) -> str:
    """Say why the timeline is unreliable, if so: a thread that waits for a CPU has no samples, and looks idle."""
    if usage.was_crowded:
        return "other processes shared its CPUs, so its threads waited for them. Run it on an idle machine"
    if usage.disturbance.cgroup_throttles:
        return "a cgroup's quota held its threads back. Raise the quota, or give fewer --threads"
    return ""


def sampled_figures(recording: Recording, prover: str, source: str, crowded: str = "") -> list[Row]:
    total = len(recording.samples)
    count = Figure("samples", total, source, method=recording.sampler)
    if total < FEWEST_SAMPLES:
        reason = (
            f"too short to sample: {counted(total, 'sample')}, and a share needs {FEWEST_SAMPLES}. Use a larger size"
        )
        return [count, *(count.gap(metric, reason) for metric in METRICS)]
    shares = _Shares(recording, prover, count)
    return [count, *shares.of_kernels(), *shares.of_functions(), *shares.of_categories(), *shares.of_wall(crowded)]


class _Shares:
    def __init__(self, recording: Recording, prover: str, labels: Figure) -> None:
        """Each row gets the source and the method of `labels`."""
        self._recording, self._prover, self._labels = recording, prover, labels
        self._total, self._is_node = len(recording.samples), recording.sampler == Sampler.NODE
        self._kernel_of = kernel_labeller(prover, recording.own_rules)
        self._by_kernel = self._counts(self._kernel_of)
        self._innermost = self._counts(itemgetter(-1))
        self._unnamed = {name: count for name, count in self._innermost.items() if not is_named(name)}
        self._lacks_names = sum(self._unnamed.values()) > _NOTABLE * self._total
        self._notes = notes_of(
            _SAMPLER_NOTES.get(recording.sampler),
            _USER_ONLY if recording.user_only else None,
            f"perf lost {counted(recording.lost, 'sample')}" if recording.lost else None,
            _NO_NAMES if self._lacks_names else None,
        )
        cut = sum(count for stack, count in recording.stacks.items() if not is_whole(stack))
        self._stack_notes = notes_of(
            _CUT_STACKS if cut > _NOTABLE * self._total and not self._is_node else None,
            _INFERRED_CALLERS if any(INFERRED in stack for stack in recording.stacks) else None,
        )

    def _counts(self, label_of: Callable[[Stack], str]) -> Counter[str]:
        counts: Counter[str] = Counter()
        for stack, count in self._recording.stacks.items():
            counts[label_of(stack)] += count
        return counts

    def _share(self, metric: str, count: int, notes: Notes = (), detail: str = "") -> Figure:
        share = Interval(count / self._total, *sampling_interval(count, self._total))
        figure = self._labels.figure(metric, share, self._notes, notes, interval=IntervalKind.SAMPLING)
        return evolve(figure, detail=detail)

    def _kernels(self) -> list[str]:
        """The generic rules may not know this program's kernels, so a share of 0 would prove nothing."""
        known = self._kernel_of.labels if has_own_rules(self._prover) else {OTHER, *self._by_kernel}
        return [kernel for kernel in KERNELS if kernel in known]

    def _of_kernel(self, kernel: str, share: Figure) -> Row:
        is_hidden = self._is_node and kernel == "jit_compilation"
        return evolve(share.gap(share.metric, _HIDDEN_FROM_NODE) if is_hidden else share, kernel=kernel)

    def of_kernels(self) -> Iterator[Row]:
        for kernel in self._kernels():
            yield self._of_kernel(kernel, self._share("kernel_share", self._by_kernel[kernel], self._stack_notes))

    def of_functions(self) -> Iterator[Row]:
        on_stack: dict[str, int] = {}
        for stack, count in self._recording.stacks.items():
            for frame in dict.fromkeys(stack):  # A recursive function counts once.
                on_stack[frame] = on_stack.get(frame, 0) + count
        hottest = [name for name, _ in self._innermost.most_common(_FUNCTIONS)]
        callers = (name for name, _ in Counter(on_stack).most_common() if not is_plumbing(name))
        for name in dict.fromkeys([*hottest, *islice(callers, _CALLERS)]):
            yield self._share("function_share", self._innermost[name], detail=name)
            yield self._share("function_total_share", on_stack[name], self._stack_notes, detail=name)
        yield self._share("named_share", self._total - sum(self._unnamed.values()))

    def of_categories(self) -> Iterator[Row]:
        counts, hidden = self._counts(category_labeller()), hidden_categories(self._prover)
        for metric in CATEGORY_SHARES:
            if reason := hidden.get(metric) or self._why_not(metric):
                yield self._labels.gap(metric, reason)
            elif metric in _BY_LIBRARY and not counts[metric] and not has_own_rules(self._prover):
                yield self._labels.gap(metric, _UNKNOWN_LIBRARY)
            else:
                yield self._share(metric, counts[metric])

    def _why_not(self, category: str) -> str:
        """Say why the category has no share, if so. Unnamed samples would make it look too small."""
        if self._is_node:
            return "" if category == "field_arithmetic_share" else _HIDDEN_FROM_NODE
        if category == "page_fault_share":
            if self._recording.user_only:
                return f"only user mode was sampled. {ALLOW_LINUX}"
            in_linux = sum(count for name, count in self._innermost.items() if name.endswith(LINUX))
            is_hidden = self._unnamed.get(f"[unnamed]{LINUX}", 0) > in_linux / 2
            return "Linux hides its symbols. Allow them with: sudo sysctl kernel.kptr_restrict=0" if is_hidden else ""
        in_libc = sum(count for name, count in self._unnamed.items() if name.startswith("[unnamed in libc."))
        if category in ("memcpy_share", "allocation_share") and in_libc > max(_NOTABLE_IN_LIBC * self._total, 1):
            return "the C library is stripped. Install its symbols: libc6-dbg, or glibc-debuginfo"
        if self._lacks_names:
            return f"{percent(sum(self._unnamed.values()) / self._total)} of the samples have no name. Keep the symbols"
        return ""

    def of_wall(self, crowded: str) -> list[Row]:
        timeline = windows(self._recording, self._kernel_of)
        if len(timeline) < FEWEST_WINDOWS:
            return [self._labels.gap(each, "too short for a timeline. Use a larger size") for each in _OF_WALL_TIME]
        if crowded:
            return [self._labels.gap(each, crowded, RowStatus.DISTURBED) for each in _OF_WALL_TIME]
        shares, figure = wall_shares(timeline), self._labels.figure
        notes = notes_of(self._notes, "time in Linux counts as idle" if self._recording.user_only else None)
        rows: list[Row] = [
            figure("serial_time_share", shares.serial, notes),
            figure("idle_time_share", shares.idle, notes),
        ]
        for kernel in self._kernels():
            share = figure("kernel_wall_share", shares.by_kernel.get(kernel, 0.0), notes, self._stack_notes)
            rows.append(self._of_kernel(kernel, share))
        return rows
