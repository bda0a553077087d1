"""Real programs with more threads than the host has cores, whose work and span are known by construction."""

import os
from pathlib import Path

import pytest
from support.running import only, select
from support.tracing import compiled, needs_x86, require, trace

import zkprof
from zkprof.collectors.trace.thread_record import THREADS_FILE, ThreadRecord, Wait
from zkprof.model.chip.schedule import Schedule

pytestmark = needs_x86
TASKS, ROUNDS = 96, 16  # as in shapes.c


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("shapes"), Path(__file__).with_name("shapes.c").read_text())


def traced(shapes, shape, threads, workers=None, engine="dynamorio"):
    found = trace(shapes, shape, threads, engine=engine, mode="mix", workers=workers or threads)
    record = ThreadRecord.model_validate_json(found.direct.files[THREADS_FILE])
    return record, Schedule.of(record, 0, workers or threads, {})


def parallelism(schedule):
    return schedule.work.sum() / schedule.span[schedule.critical < len(schedule.kernels)].sum()


@pytest.mark.parametrize(
    ("shape", "threads", "expected", "wait"),
    [
        ("queue", 32, (ROUNDS + TASKS) / (ROUNDS + 3), Wait.START),
        ("lock", 4, 1, Wait.FUTEX),
        ("yield", 4, (ROUNDS + TASKS) / (ROUNDS + 24), Wait.START),
        ("eventfd", 2, 1, Wait.POLL),
        pytest.param("pause", 4, (ROUNDS + TASKS) / (ROUNDS + 24), Wait.START, marks=pytest.mark.slow),
        pytest.param("pipes", 2, 1, Wait.EXIT, marks=pytest.mark.slow),
        pytest.param("processes", 8, (ROUNDS + TASKS) / (ROUNDS + 12), Wait.EXIT, marks=pytest.mark.slow),
    ],
)
def test_the_record_has_the_programs_parallelism_and_not_the_hosts(shapes, shape, threads, expected, wait):
    record, schedule = traced(shapes, shape, threads)
    assert parallelism(schedule) == pytest.approx(expected, rel=0.03) and wait in record.wait


@pytest.mark.slow
def test_a_program_that_counts_its_cpus_finds_one_for_each_worker_on_one_core(shapes):
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        record, schedule = traced(shapes, "queue", 0, workers=TASKS)
    finally:
        os.sched_setaffinity(0, allowed)
    assert len(set(record.thread)) == TASKS
    assert parallelism(schedule) == pytest.approx((ROUNDS + TASKS) / (ROUNDS + 1), rel=0.03)


def test_a_sleep_lasts_as_long_as_was_asked(shapes):
    assert traced(shapes, "sleep", 1)[1].sleep_s == pytest.approx(0.2, rel=0.02)


def test_a_short_sleep_beside_work_lasts_as_long_as_was_asked_and_linuxs_slack(shapes):
    schedule = traced(shapes, "naps", 2)[1]
    assert schedule.naps_s.sum() + schedule.sleep_s == pytest.approx(ROUNDS * (30e-6 + 50e-6), rel=0.1)
    assert ROUNDS <= schedule.wakes.sum() <= ROUNDS + 3  # Its core must wake after each, as for its start and its join.


@pytest.mark.slow
def test_valgrind_finds_the_same_parallelism(shapes):
    _, schedule = traced(shapes, "static", 8, engine="valgrind")
    assert parallelism(schedule) == pytest.approx((ROUNDS + TASKS) / (ROUNDS + 12), rel=0.03)


@pytest.mark.slow
def test_a_command_is_traced_with_the_targets_threads_and_timed_on_its_chip(cli, shapes):
    require("dynamorio")
    cli(
        "measure", "--collect", "trace", "--cpu", "i7", "--simulate", "8259cl", "--out", "run", "--", shapes, "queue", 0
    )
    table = zkprof.load("run")
    seconds = select(table, cpu="i7-8650U", metric="projected_wall_time").set_index("detail").value
    i7 = zkprof.cpus.find_profile("i7").cores[0]
    alone_s, loaded_s = (3e6 / ghz / 1e9 for ghz in (i7.max_ghz, i7.all_core_ghz))  # for each unit's products
    assert seconds["1"] == pytest.approx((ROUNDS + TASKS) * alone_s, rel=0.05)
    assert seconds["4"] == pytest.approx(ROUNDS * alone_s + TASKS / 4 * loaded_s, rel=0.05)
    # A chain of products leaves most of a core to its sibling.
    assert seconds["8"] == pytest.approx(ROUNDS * alone_s + TASKS / 8 * loaded_s, rel=0.2)
    assert only(table, cpu="i7-8650U", metric="latency_bound").detail == "serial part"
    assert only(table, cpu="i7-8650U", metric="rate_bound").detail == "cores"
    lacking = only(table, cpu="Xeon-Platinum-8259CL", metric="projected_wall_time", detail="48")
    assert lacking.basis == "unavailable" and "had 8 workers" in lacking.note and "--threads 48" in lacking.note
