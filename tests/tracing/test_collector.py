"""The `trace` collector as people use it."""

import re
import shutil
from pathlib import Path

import pytest
from support.browser import every_chart_is_drawn, opened
from support.machines import pretend_to_be
from support.pages import part, text_of, view
from support.running import executable, needs, needs_two_cpus, only, put_on_path, select
from support.tracing import assembled, compiled, needs_x86, profile_file, require, trace

import zkprof
from zkprof.collectors.trace import building
from zkprof.comparing.modelled.settings import as_own_profile, profile_text
from zkprof.cpus import find_profile
from zkprof.results.table import IDENTITY_COLUMNS

pytestmark = needs_x86
both_engines = pytest.mark.parametrize("engine", ["dynamorio", "valgrind"])
COUNTED = "mov ecx, 12345\n1: rcl rax, 1; dec ecx; jnz 1b"
WITNESS = ("--sizes", 4, "--stages", "witness", "--witness", "random", "--collect", "trace", "--threads", 2)
# Only DynamoRIO leaves this variable in the program's environment.
DIES_UNDER_DYNAMORIO = (
    '#include <stdlib.h>\nint main(void) { return getenv("DYNAMORIO_OPTIONS") ? *(volatile int *)0 : 0; }'
)


def whole_stages(run):
    return select(zkprof.load(run), kernel="")


def measure(cli, *arguments, out="run", expect=0):
    require("dynamorio"), require("valgrind")
    return cli("measure", "--collect", "trace", "--out", out, *arguments, expect=expect)


@pytest.mark.slow
@both_engines
def test_child_processes_are_followed_however_they_start(tmp_path, engine):
    program = assembled(tmp_path, COUNTED)
    spawns = f'#include <stdlib.h>\nint main(void) {{ return system("{program}"); }}'
    lines = [
        str(program),
        f"env -i {program} &",
        f"({program})",
        "yes | head -1",
        "no-such-program",
        "wait",
        str(compiled(tmp_path, spawns)),
    ]
    script = executable(tmp_path / "script", "\n".join(["#!/usr/bin/env sh", *lines, f"exec {program}"]))
    assert trace(script, engine=engine)("opcode_count", "rcl") == 5 * 12345


@both_engines
def test_signals_and_faults_reach_the_program_with_its_registers_whole(tmp_path, engine):
    source = """
        #include <signal.h>
        #include <sys/mman.h>
        #include <sys/time.h>
        static volatile long *page, ticks;
        static void allow(int signal) { mprotect((void *)page, 4096, PROT_READ | PROT_WRITE); }
        static void tick(int signal) { ticks++; }
        int main(void) {
            page = mmap(0, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            signal(SIGSEGV, allow), signal(SIGALRM, tick);
            setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, 0);
            long rounds = 0;
            for (; ticks < 50; rounds++) {
                for (int at = 0; at < 5000; at++) page[at % 64] += 1;
                mprotect((void *)page, 4096, PROT_NONE);
            }
            return page[63] != rounds * (5000 / 64);
        }
    """
    assert trace(compiled(tmp_path, source), engine=engine)("stores") > 5000


def test_a_branch_that_has_lost_its_target_is_taken_again_with_the_stack_as_it_was(tmp_path):
    # It goes to -1, as in DynamoRIO's race. Its push then leaves a true target for the second try.
    lost = "mov rbx, rsp; mov qword ptr [rsp - 8], -1; call [rsp - 8]; pop rax; cmp rbx, rsp; je 2f; ud2\n2: "
    assert trace(assembled(tmp_path, lost + COUNTED))("opcode_count", "rcl") == 12345


def test_a_crash_under_dynamorio_falls_back_to_valgrind_and_says_so(cli, tmp_path):
    program = compiled(tmp_path, DIES_UNDER_DYNAMORIO)
    assert "Trying again, under Valgrind" in measure(cli, "--", program).err
    row = only(whole_stages("run"), metric="traced_threads")
    assert "Valgrind" in row.source and "failed under DynamoRIO" in row.note
    assert "Segmentation" in measure(cli, "--engine", "DynamoRIO", "--", program, out="forced", expect=1).err
    assert set(whole_stages("forced").basis) == {"unavailable"}


@both_engines
@pytest.mark.parametrize("signal", ["KILL", "SEGV"])
def test_a_cut_trace_is_no_result_though_the_command_succeeds(cli, engine, signal):
    printed = measure(cli, "--engine", engine, "--", "sh", "-c", f"sh -c 'kill -{signal} $$'; true", expect=1)
    assert "the trace is cut: 1 of its 2 processes" in printed.err and set(whole_stages("run").basis) == {"unavailable"}


def test_a_time_out_is_not_tried_again(cli):
    printed = measure(cli, "--timeout", 1, "--", "sleep", 100, expect=1)
    assert "time-out" in printed.err and "Trying again" not in printed.err


@pytest.mark.slow
def test_without_cargo_valgrind_serves_and_a_forced_engine_is_unavailable(cli, monkeypatch, tmp_path):
    require("valgrind")
    monkeypatch.delenv("DYNAMORIO_HOME", raising=False)
    monkeypatch.setattr(building, "dynamorio_folder", lambda: tmp_path / "absent")
    put_on_path(monkeypatch, executable(tmp_path / "bin/cargo", "#!/bin/sh\necho 'error: offline' >&2; exit 1").parent)
    printed = cli("measure", "--collect", "trace", "--out", "run", "--", "true")
    assert (
        "Tracing with Valgrind" in printed.err and "Valgrind" in only(whole_stages("run"), metric="instructions").source
    )
    cli("measure", "--collect", "trace", "--engine", "dynamorio", "--out", "forced", "--", "true")
    assert "cargo said: error: offline" in only(whole_stages("forced"), metric="instructions", basis="unavailable").note


@pytest.mark.slow
def test_the_users_own_dynamorio_is_used_and_a_wrong_one_is_refused(cli, monkeypatch, tmp_path):
    require("dynamorio")
    if not building.dynamorio_folder().exists():
        pytest.skip("DYNAMORIO_HOME serves all the tests")
    shutil.copytree(building.dynamorio_folder(), tmp_path / "a release")
    monkeypatch.setenv("ZKPROF_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("DYNAMORIO_HOME", str(tmp_path / "a release"))
    cli("measure", "--collect", "trace", "--out", "run", "--", "true")
    assert (
        "DynamoRIO" in only(whole_stages("run"), metric="instructions").source
        and not building.dynamorio_folder().exists()
    )
    monkeypatch.setenv("DYNAMORIO_HOME", str(tmp_path))
    assert "unset it" in cli("measure", "--collect", "trace", "--out", "other", "--", "true", expect=2).err


def test_one_pass_serves_several_cpus_and_each_figure_has_its_basis(cli, tmp_path):
    printed = measure(cli, "--cpu", "i9", "--threads", 24, "--", assembled(tmp_path, COUNTED)).out
    table = whole_stages("run")
    assert (
        not table.duplicated(IDENTITY_COLUMNS).any()
        and "measured" not in set(table.basis)
        and set(table.threads) == {24}
    )
    bases = {
        "instructions": "traced",
        "llc_load_mpki": "simulated",
        "dram_bytes": "simulated",
        "mean_bandwidth": "modelled",
    }
    assert {metric: set(select(table, cpu="i9-13900K", metric=metric).basis) for metric in bases} == {
        m: {b} for m, b in bases.items()
    }
    misses = select(table, metric="llc_load_mpki")
    assert {"i7-8650U", "i5-11400", "i9-13900K", table.host[0]} == set(misses.cpu)
    assert set(select(misses, cpu="i9-13900K").core_type) == {"cpu_core", "cpu_atom"}
    assert "though it has 4" in only(misses, cpu="i7-8650U").note and "24 workers" in printed


def test_a_target_that_cannot_be_simulated_gets_no_figure(cli, tmp_path):
    measure(cli, "--cpu", "Graviton4", "--", "true")
    table = whole_stages("run")
    assert (
        set(select(table, cpu="Graviton4").basis) == {"unavailable"}
        and only(table, metric="instructions").cpu == table.host[0]
    )
    assert "would not run the x86-64 code" in text_of("run")
    odd = profile_file(tmp_path, llc="1000KiB")
    measure(cli, "--cpu", odd, "--simulate", "i7", "--", "true", out="odd")
    assert "not a whole number of sets" in only(whole_stages("odd"), cpu="toy", metric="llc_load_mpki").note


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--engine", "pin"], "'dynamorio' or 'valgrind'"),
        (["--trace", "all"], "'sampled' or 'mix'"),
        (["--simulate", "i7,i8"], "Unknown CPU 'i8'"),
    ],
)
def test_bad_choices_are_refused_before_anything_runs(cli, flags, said):
    assert said in cli("profile", *flags, expect=2).err and not Path("reports").exists()


@needs("lstopo-no-graphics")
@needs_two_cpus
def test_counters_stay_the_headline_and_give_the_traces_error(cli, monkeypatch, tmp_path):
    require("dynamorio")
    pretend_to_be("i5", monkeypatch, tmp_path)
    printed = cli(
        "measure", "--cpu", "i5", "--collect", "counters,trace", "--repeat", 1, "--out", "run", "--", "true"
    ).out
    table = whole_stages("run")
    measured, traced = (only(table, metric="instructions", basis=basis).value for basis in ("measured", "traced"))
    assert only(table, metric="simulation_error", detail="instructions").value == pytest.approx(traced / measured - 1)
    said, text = " ".join(printed.split()), text_of("run")
    assert "The stages on i5-11400 [measured]" in said and "front-end bound 30%" in said
    marks = dict(re.findall(r"(pipeline slots|critical path|LLC load misses).*?\[(.*?)]", said))
    assert marks == dict.fromkeys(["pipeline slots", "LLC load misses"], "measured, on i5-11400")
    leads = [re.search(r"### (.*)", view(text, title))[1] for title in ("Pipeline", "Memory")]
    assert leads == ["Top-down, level 1", "Loads, stores and LLC misses"]
    assert "| Instructions " in part(text, "The traces' error against this host's counters")


@pytest.mark.slow
def test_a_stage_in_both_scopes_from_its_trace_to_the_page_and_the_cache(cli, empty_cache, toolchain):
    require("dynamorio"), require("valgrind")
    cli("profile", "--cpu", "i9", *WITNESS)
    table = whole_stages("reports/i9")
    process, region = (only(table, metric="instructions", scope=scope).value for scope in ("process", "region"))
    assert 1e5 < region < 0.5 * process
    assert select(table, metric="opcode_count", scope="region").value.sum() == region
    assert "--no-wasm-memory-protection-keys" in only(table, metric="traced_threads", scope="process").note
    assert str(empty_cache) not in "".join(path.read_text() for path in Path("reports/i9").rglob("*.json"))
    with opened(Path("reports/i9/index.html")) as page:
        assert every_chart_is_drawn(page) >= 4 and "For i9-13900K" in page.locator("#memory .lead").text_content()
        assert page.locator("#memory .lead .annotation-text").all_text_contents() == ["L22 MiB", "LLC36 MiB"]
        assert page.locator("#overview .findings .basis.modelled").count()

    # With its own AVX-512, the i5 would need a trace of its own on a host that has that.
    twin = as_own_profile(
        find_profile("i5"), {"instruction_sets.has": ",".join(find_profile("i9").instruction_sets.has)}
    )
    Path("twin.toml").write_text(profile_text(twin))
    assert "taken from the cache" in cli("profile", "--cpu", "twin.toml", *WITNESS, "--out", "reports/twin").err
    again = whole_stages("reports/twin")
    assert only(again, metric="instructions", scope="process", cpu=twin.name).value == process

    assert len([*Path("reports").rglob("windows.npz")]) == 2 and not [*empty_cache.glob("windows/*.npz")]

    (cached,) = empty_cache.rglob("blocks.parquet")
    cached.write_bytes(cached.read_bytes()[:-9])
    printed = cli("profile", "--cpu", "i7", *WITNESS, "--scopes", "process").err
    assert "is damaged, and is made again" in printed and "taken from the cache" not in printed

    next(Path("reports/i9").rglob("blocks.parquet")).unlink()
    assert len(whole_stages("reports/i9")) == len(table)

    cli("profile", *WITNESS, "--engine", "valgrind", "--trace", "mix", "--out", "valgrind")
    # Between the marks, since node's start searches for random primes.
    assert only(whole_stages("valgrind"), metric="instructions", scope="region").value == pytest.approx(region, rel=0.1)


@pytest.mark.slow
@pytest.mark.heavy
def test_the_engines_agree_on_a_proof(cli, toolchain):
    tables = []
    for engine in ("dynamorio", "valgrind"):
        require(engine)
        flags = ("--sizes", 12, "--stages", "prove", "--witness", "random", "--collect", "trace", "--trace", "mix")
        cli("profile", *flags, "--threads", 2, "--engine", engine, "--out", engine)
        tables.append(select(whole_stages(engine), scope="process"))
    assert only(tables[0], metric="instructions").value == pytest.approx(
        only(tables[1], metric="instructions").value, rel=0.03
    )
    for metric in ("opcode_share_compute", "opcode_share_control", "opcode_share_data"):
        assert only(tables[0], metric=metric).value == pytest.approx(only(tables[1], metric=metric).value, abs=0.02)


@pytest.mark.soak
def test_forty_traces_of_a_proof_give_forty_results(cli, toolchain):
    counts, retries = [], 0
    for _ in range(40):
        flags = ("--sizes", 12, "--stages", "prove", "--witness", "random", "--collect", "trace", "--threads", 2)
        retries += cli("profile", *flags, "--fresh", "--out", "run").err.count("Trying again")
        counts.append(only(whole_stages("run"), metric="instructions", scope="process", basis="traced").value)
        shutil.rmtree("run")
    print(f"{retries} retries; from {min(counts):.4g} to {max(counts):.4g} instructions")
    assert max(counts) < 1.05 * min(counts)
