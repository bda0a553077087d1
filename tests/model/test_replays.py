"""Where a trace's windows are kept, and when they are replayed again."""

import json
import shutil
from pathlib import Path

import pytest
from support.running import only, select
from support.tracing import compiled, needs_x86, require

import zkprof
from zkprof.collectors.trace.record import WINDOWS
from zkprof.collectors.trace.windows import EventKind, Level
from zkprof.cpus import find_profile
from zkprof.model import replays
from zkprof.model.cases import NeedsTrace, on_profile
from zkprof.model.core.prediction import sustained_gb_s
from zkprof.model.from_traces import cases_and_gaps
from zkprof.model.replays import REPLAYS, with_replays
from zkprof.results import Results
from zkprof.store.run import read_run

pytestmark = [needs_x86, pytest.mark.slow]
CHAIN = """
int main(void) {
    for (int at = 0; at < 100000; at++) asm volatile(".rept 100; imul %%rax, %%rax; .endr" ::: "rax");
}
"""
# Clearing 64 MiB eight times takes a few instructions, and nearly all of the time.
STRINGS = """
static char buffer[64 << 20];
int main(void) {
    for (int round = 0; round < 8; round++) {
        void *to = buffer;
        long count = sizeof buffer;
        asm volatile("rep stosb" : "+D"(to), "+c"(count) : "a"(0) : "memory");
        for (int at = 0; at < 20000; at++) asm volatile(".rept 100; nop; .endr");
    }
}
"""
FOUR_STREAMS = """
#include <pthread.h>
static char buffers[4][32 << 20];
static void *clear(void *buffer) {
    for (int round = 0; round < 8; round++) {
        void *to = buffer;
        long count = sizeof buffers[0];
        asm volatile("rep stosb" : "+D"(to), "+c"(count) : "a"(0) : "memory");
        for (int at = 0; at < 2000; at++) asm volatile(".rept 100; nop; .endr");
    }
    return 0;
}
int main(void) {
    pthread_t threads[4];
    for (int at = 0; at < 4; at++) pthread_create(threads + at, 0, clear, buffers[at]);
    for (int at = 0; at < 4; at++) pthread_join(threads[at], 0);
}
"""
STREAM_THEN_CHAIN = """
static volatile char lines[LINES][64];
int main(void) {
    for (long at = 0; at < 4 * LINES; at++) lines[at % LINES][0];
    for (long at = 0; at < ROUNDS; at++) asm volatile(".rept 100; imul %%rax, %%rax; .endr" ::: "rax");
}
"""
I7 = find_profile("i7")


@pytest.fixture
def traced(cli, tmp_path, empty_cache):
    def trace(source, *flags):
        require("dynamorio")
        cpus = ("--cpu", "i7", "--simulate", "i7")
        cli("measure", "--collect", "trace", *cpus, *flags, "--out", "run", "--", compiled(tmp_path, source))
        return read_run(Path("run"))

    return trace


def case_of(stored):
    return next(each for each in cases_and_gaps(stored, Results([]))[0] if not each.kernel)


def cycles():
    return only(zkprof.load("run"), metric="cycles", kernel="")


@pytest.mark.parametrize(("mode", "is_used"), [("full", True), ("sampled", False)])
def test_only_a_full_traces_count_of_l1_misses_corrects_its_windows(traced, mode, is_used):
    totals = replays._decoded(case_of(traced(CHAIN, "--trace", mode)).trace, 0).windows.totals
    fetches = set(totals["level"][totals["kind"] == EventKind.FETCH_MISS].tolist())
    assert fetches == {Level.LLC, Level.MEMORY, *[Level.L2] * is_used}


def test_a_users_windows_stay_in_the_private_cache(traced, empty_cache):
    stored = traced(CHAIN, "--keep-command")
    (outcome,), (kept,) = stored.outcomes, empty_cache.glob("windows/*.npz")
    assert not outcome.attachments and {each.suffix for each in Path("run/jobs").glob("*/*")} <= {
        ".json",
        ".csv",
        ".log",
    }
    assert not kept.parent.stat().st_mode & 0o077 and cycles().value == pytest.approx(3e7, rel=0.03)

    files, tracing = {**stored.raw(outcome), WINDOWS: kept.read_bytes()}, stored.manifest.collector("trace")
    assert with_replays(files, tracing, is_private=False)[WINDOWS] == kept.read_bytes()


def test_a_better_simulator_replays_once_and_a_mailed_run_keeps_its_figures(traced, empty_cache, monkeypatch):
    stored, before = traced(CHAIN), cycles()
    monkeypatch.setattr(replays, "_simulator_digest", lambda: "better")
    recorded = json.loads(stored.raw(stored.outcomes[0])[REPLAYS])["cpus"][I7.name][I7.cores[0].name]["key"]
    assert cycles().value == before.value and "earlier version" not in cycles().note
    assert len([each for each in empty_cache.glob("windows/*.json") if recorded not in each.name]) == 1

    next(empty_cache.glob("windows/*.npz")).unlink()
    assert "earlier version" not in cycles().note
    shutil.rmtree(empty_cache / "windows")
    assert cycles().value == before.value and "earlier version" in cycles().note
    with pytest.raises(NeedsTrace, match="neither in the run nor in this cache"):
        on_profile(case_of(stored), I7)


def test_another_core_needs_no_trace_but_its_caches_do(traced):
    case, (cores,) = case_of(traced(CHAIN)), I7.cores
    slower = cores.model_copy(update={"pipeline": cores.pipeline.model_copy(update={"multiply_cycles": 6})})
    changed = on_profile(case, I7.model_copy(update={"cores": (slower,)}))
    assert changed.leading.cycles / case.leading.cycles == pytest.approx(2, rel=0.03)
    with pytest.raises(NeedsTrace, match="--simulate"):
        on_profile(case, find_profile("i9"))
    other = on_profile(case, find_profile("i9"), keeps_misses=True)
    assert [each.core for each in other.predictions.values()] == ["raptor-cove", "gracemont"]
    assert other.leading.cycles == pytest.approx(3e7, rel=0.03)


def test_a_few_long_strings_take_their_time_and_give_the_peak_its_rate(traced):
    traced(STRINGS)
    rows = select(zkprof.load("run"), kernel="")
    gb_s = I7.cores[0].pipeline.core_gb_s
    # The first of eight passes finds each page just cleared.
    assert only(rows, metric="user_time").value == pytest.approx(7 * 2**26 / (gb_s * 1e9) + 4e6 / 4.2e9, rel=0.05)
    assert only(rows, metric="bound_by").detail == "dram"
    mean, peak = (only(rows, metric=f"{each}_bandwidth").value for each in ("mean", "peak"))
    assert mean <= peak <= 2 * gb_s * 1e9  # Each line is read, and written back.


def test_no_bandwidth_exceeds_what_dram_sustains_though_the_demand_does(traced):
    traced(FOUR_STREAMS, "--threads", 4)
    rows, most = select(zkprof.load("run"), kernel=""), sustained_gb_s(I7.memory) * 1e9
    assert only(rows, metric="peak_demand_share").value > 1
    assert only(rows, metric="peak_bandwidth").value == pytest.approx(most, rel=0.001)
    assert only(rows, metric="assumed_time").value >= only(rows, metric="dram_bytes").value / most


def test_bandwidth_follows_the_modelled_time(cli, tmp_path):
    """A stream at the core's own limit, and then as long again without traffic."""
    require("dynamorio")
    rate, lines = I7.cores[0].pipeline.core_gb_s * 1e9, 2**20
    multiplications = round(4 * 64 * lines / rate * 4.2e9 / 3)
    program = compiled(tmp_path, STREAM_THEN_CHAIN, f"-DLINES={lines}", f"-DROUNDS={multiplications // 100}")
    cli("measure", "--collect", "trace", "--cpu", "i7", "--simulate", "i7", "--out", "run", "--", program)
    rows = select(zkprof.load("run"), kernel="")
    user, whole = (only(rows, metric=each).value for each in ("user_time", "cpu_time"))
    assert only(rows, metric="assumed_time").value == pytest.approx(whole, rel=0.01)
    assert only(rows, metric="mean_bandwidth").value == pytest.approx(4 * 64 * lines / whole, rel=0.02)
    assert user >= 0.95 * 2 * 4 * 64 * lines / rate
    course = list(select(rows, metric="read_bandwidth_sample").value)
    assert course[len(course) // 4] > rate / 4 and course[-1] < rate / 1000  # The last window has the program's exit.
    assert only(rows, metric="peak_bandwidth").value <= 1.1 * rate
