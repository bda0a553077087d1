"""Running a campaign from a benchmark, without a progress display."""

import sys
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path

from zkprof.campaign.profiling import Profiling, profiling_of
from zkprof.campaign.running.executing import Progress
from zkprof.campaign.spec import Campaign
from zkprof.cpus import CpuProfile
from zkprof.store.jobs import Status
from zkprof.store.run import RunWriter, open_run


class _Silence(Progress):
    def start(self, index: int, label: str) -> None: ...

    def doing(self, activity: str, is_transient: bool = False) -> None: ...


def run_profiling(folder: Path, profiling: Profiling, fresh: bool = False) -> None:
    """Unless `fresh`, what the folder or the cache already holds is not run again."""
    with open_run(folder) as writer:
        if failed := profiling.run(writer, fresh, lambda _: nullcontext(_Silence())):
            sys.exit(f"{failed[0].job.label}: {failed[0].reason}")


def run_campaign(folder: Path, asked: Mapping[str, object], target: CpuProfile | None = None) -> None:
    run_profiling(folder, profiling_of(Campaign.model_validate(asked), target))


def has_trace(folder: Path) -> bool:
    stored = RunWriter(folder).existing()
    return bool(stored and any((each.job.collector, each.status) == ("trace", Status.DONE) for each in stored.outcomes))
