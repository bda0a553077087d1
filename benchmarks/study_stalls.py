"""The study's dominant top-down categories and Table II beside ours, at its clock and with its workers.

Usage: study_stalls.py [FOLDER [SIZE...]]. It resumes FOLDER. The study's own figures are over 2^10 to 2^18.
"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from campaigns import run_campaign
from target import Target

from zkprof.analysis.run_results import results_of
from zkprof.comparing.modelled.settings import changed_profile
from zkprof.cpus import find_profile
from zkprof.results import Results
from zkprof.results.catalogue import LLC_MPKI, STALLS
from zkprof.store.run import read_run
from zkprof.study.agreement import NEAR, miss_rates, miss_score, published_stalls, stall_score, stalls
from zkprof.study.reference import reference_study
from zkprof.study.series import our_series

PINNED = dict.fromkeys(("cores.base_ghz", "cores.max_ghz", "cores.all_core_ghz"), "2")
SIZES = (12,)


def traced(folder: Path, cpu: str, sizes: Sequence[int]) -> Results:
    study, profile = reference_study(), find_profile(cpu)
    assert profile
    workers = sum(each.count for each in profile.cores)  # The study had one for each core.
    work = {"circuit": study.circuit, "witness": study.witness, "curve": study.curves, "sizes": sizes}
    how = {"collect": "trace", "scopes": "process", "threads": workers, "simulate": cpu}
    run_campaign(folder / cpu, work | how, changed_profile(profile, PINNED))
    return results_of(read_run(folder / cpu))


def compared(folder: Path, sizes: Sequence[int]) -> None:
    origins = [traced(folder, cpu, sizes) for cpu in published_stalls()]
    of_cpus, rates = stalls(our_series(origins, *STALLS)), miss_rates(our_series(origins, LLC_MPKI))
    for each in of_cpus:
        for stage, stall in each.stages.items():
            shares = ", ".join(f"{name} {share.value:.0%}" for name, share in stall.shares.items())
            print(f"{each.cpu} {stage}: {shares}; the study has {' and '.join(stall.theirs)}")
    for series, by_stage in rates:
        cells = ", ".join(f"{stage} {each.ours.value:.3f} for {each.theirs}" for stage, each in by_stage.items())
        print(f"{series.cpu} {series.curve}, LLC load MPKI: {cells}")
    agreed = stall_score([stall for each in of_cpus for stall in each.stages.values()])
    print(f"{agreed.agreeing} of {agreed.cells} agree; always {agreed.best_constant} would score {agreed.by_constant}")
    missed = miss_score([each for _, by_stage in rates for each in by_stage.values()])
    print(f"Ours over Table II: median {missed.median_ratio:.2f}; {missed.near} of {missed.cells} within {NEAR} times")


def run() -> Iterator[Target]:
    """It has no target: the study's figures are of other versions of node and circom."""
    with TemporaryDirectory() as folder:
        compared(Path(folder), SIZES)
    yield from ()


if __name__ == "__main__":
    if len(sys.argv) > 1:
        compared(Path(sys.argv[1]), [int(each) for each in sys.argv[2:]] or SIZES)
    else:
        list(run())
