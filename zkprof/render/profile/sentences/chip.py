"""Findings about the whole chip, in words, and what follows from them."""

from collections.abc import Iterator, Sequence

from zkprof.analysis.findings.chip import best_rate, latency
from zkprof.analysis.sizes import size_words
from zkprof.campaign.suggested_commands import command, condition_flags, jobs_of, work_flags
from zkprof.cpus import is_shipped
from zkprof.quantities import counted
from zkprof.render.page import RUN, Finding, Step
from zkprof.render.profile.sentences.figures import Topic, activity, finding, plainly
from zkprof.render.wording import phrase
from zkprof.results import Figure, Row, Work, evolve
from zkprof.store.run import StoredRun

# For each bound of the chip model: its name in a sentence, and what a buyer of proofs a second should look for.
_BOUNDS = {
    "cores": ("the cores", "more and faster cores"),
    "serial part": ("its serial part", "faster cores"),
    "LLC": ("the LLC", "more LLC for each core"),
    "DRAM bandwidth": ("DRAM bandwidth", "more memory channels"),
    "DRAM latency": ("DRAM latency", "more cores, and memory of lower latency"),  # Each core waits for itself.
    "page faults": ("page faults", "huge pages before hardware"),
    "memory": ("memory capacity", "more memory"),
}
_SERVERS = ("EPYC-9654", "Xeon-Platinum-8480+")


def _bound_by(bound: str) -> str:
    return f"bound by {_BOUNDS[bound][0]}" if bound else ""


def bound_name(bound: str) -> str:
    return _BOUNDS[bound][0].removeprefix("its ").removeprefix("the ")


def _bare(rate: Figure) -> Figure:
    """For a sentence that has the unit."""
    return evolve(rate, own_unit="ratio")


def _subject(time: Figure) -> str:
    return "one proof" if time.stage == "prove" else activity(time.stage)


def of_latency(rows: Sequence[Row]) -> Iterator[Finding]:
    if found := latency(rows):
        time, speedup, bound, _ = found
        gain = f"{plainly(speedup)} times as fast as on one" if speedup and time.detail != "1" else ""
        said = phrase(f"for {_subject(time)} on {counted(int(time.detail), 'thread')}", gain, _bound_by(bound))
        yield finding(time, f"{said}.", Topic.LATENCY)


def of_rate(rows: Sequence[Row]) -> Iterator[Finding]:
    if found := best_rate(rows):
        said = phrase(f"proofs a second with {found.rate.detail} in flight", _bound_by(found.bound))
        yield finding(_bare(found.rate), f"{said}.", Topic.RATE)


def of_growth(rows: Sequence[Row]) -> Iterator[Finding]:
    """It names the rate's bound, since the advice on servers rests on that."""
    if found := latency(rows):
        time, peak, rate = found.time, found.peak_memory, best_rate(rows)
        said = phrase(f"for one proof of {size_words(time.work)}", f"in {plainly(peak)}" if peak else "")
        many = phrase(f"{plainly(_bare(rate.rate))} a second", _bound_by(rate.bound)) if rate else ""
        yield finding(time, f"{said}.{many and f' At that size the chip makes {many}.'}", Topic.GROWTH)


def buying_advice(rows: Sequence[Row], traced: Work, stored: StoredRun) -> list[Step]:
    """`traced` is the work that the rows are of, or were carried from."""
    if not (found := best_rate(rows)) or not found.bound:
        return []
    work = found.rate.work
    at = f" at {size_words(work)}" if work.amount else ""
    how, comparing = _comparing_servers(traced, found.rate.stage, stored)
    return [Step(f"For throughput{at}, look for {_BOUNDS[found.bound][1]}.{how}", comparing)]


def _comparing_servers(work: Work, stage: str, stored: StoredRun) -> Step:
    """A trace answers only for the CPUs that it simulated, so the servers need one of their own."""
    target = stored.manifest.target
    if not target or target.architecture != "x86_64":
        return Step("")
    cpus = {"cpus": tuple(dict.fromkeys(filter(is_shipped, [target.name, *_SERVERS])))}
    workloads = (job.workload for job in jobs_of(stored) if stored.is_of(work, job.workload))
    if not (flags := next(map(work_flags, workloads), None) if work.circuit else None):
        return Step(
            " To compare servers, trace it with these CPUs in `--simulate`, and then:", command("compare", cpus, RUN)
        )
    # --constraints would also set the size of the verdict.
    size = {"constraints": None, "sizes": work.size} if work.size and work.constraints == 2**work.size else {}
    flags = {**cpus, **flags, **size, "stages": stage, **condition_flags(stored, "toolchain")}
    return Step(" Compare servers:", command("compare", flags))
