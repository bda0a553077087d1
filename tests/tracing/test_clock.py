"""The time that a traced program sees."""

from pathlib import Path

import pytest
from support.tracing import compiled, needs_x86, trace

pytestmark = needs_x86


@pytest.fixture(scope="module")
def elapsed_ms(tmp_path_factory):
    program = compiled(tmp_path_factory.mktemp("clock"), Path(__file__).with_name("clock.c").read_text())
    return lambda what, mode="mix": [float(each) for each in trace(program, what, mode=mode, workers=4).out.split()]


@pytest.mark.parametrize(
    ("what", "mode"), [("work", "mix"), ("threads", "mix"), pytest.param("work", "full", marks=pytest.mark.slow)]
)
def test_eight_instructions_take_a_nanosecond_on_a_core_for_each_thread(elapsed_ms, what, mode):
    assert elapsed_ms(what, mode)[0] == pytest.approx(10, rel=0.1)


@pytest.mark.parametrize("what", ["futex", "calendar", "sleep", "timerfd", "blocked"])
def test_a_wait_for_a_deadline_lasts_until_then_by_both_clocks(elapsed_ms, what):
    assert min(elapsed_ms(what)) >= 99


def test_time_never_goes_back_between_threads(elapsed_ms):
    assert elapsed_ms("order")[0] > 0
