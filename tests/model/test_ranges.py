"""Ranges come from the points that were checked, and from nothing else."""

import math
import random

import pytest
from support.modelled import modelled_run
from support.running import only, select

import zkprof
from zkprof.model import validation
from zkprof.model.validation import CheckedPoint, holding_margin, ratio_range, time_range, what_if_range, write_points


@pytest.fixture(autouse=True)
def no_points(tmp_path, monkeypatch):
    monkeypatch.setattr(validation, "POINTS", tmp_path / "points")
    monkeypatch.setattr(validation, "CHIP_POINTS", tmp_path / "chip")


def points(factors, core="zen3", stage="prove"):
    return [CheckedPoint(f"work, {at}", core, stage, "", 100 * each, 100) for at, each in enumerate(factors)]


@pytest.mark.parametrize("count", [9, 25, 200])
def test_a_margin_holds_nine_of_ten_errors_that_it_has_not_seen(count):
    chance = random.Random(count)
    samples = ([chance.expovariate(10) - 0.05 for _ in range(count + 1)] for _ in range(2000))
    assert 0.88 < sum(abs(new) <= holding_margin(seen) for new, *seen in samples) / 2000 < 0.94


def test_too_few_points_and_routines_give_a_time_no_range():
    write_points("programs", points([1.1] * 8))
    write_points("routines", points([1.01] * 50, stage=""))
    assert time_range(2, 0.1) == (2, None, None) == ratio_range(2)


def test_the_range_scales_no_figure_and_takes_in_the_sampling_error():
    write_points("programs", points([0.8] * 18 + [3]))
    assert time_range(2) == pytest.approx((2, 1.6, 2.5))
    assert math.log(time_range(1, 0.1).high) == pytest.approx(math.hypot(math.log(1.25), 0.1645), rel=1e-3)


def test_stages_and_kernels_each_have_their_own_range():
    write_points("programs", points([1.1] * 9) + [each._replace(kernel="ntt") for each in points([1.5] * 9)])
    assert (time_range(1).high, time_range(1, is_kernel=True).high) == pytest.approx((1.1, 1.5))


def test_an_error_that_two_cores_share_cancels_in_their_ratio():
    write_points("programs", points([0.5] * 10) + points([0.52] * 10, "skylake"))
    assert time_range(1).high == pytest.approx(2) and ratio_range(1) == pytest.approx((1, 1 / 1.04, 1.04))


def test_a_what_ifs_range_grows_with_its_effect_and_ignores_an_error_that_the_change_keeps():
    assert what_if_range(1.1) == (1.1, None, None)
    before = [CheckedPoint(f"work {at}", "zen3", "", "", 50, 100) for at in range(10)]
    after = [
        each._replace(kernel="width", modelled=50 * math.exp(0.15), measured=100 * math.exp(0.25)) for each in before
    ]
    write_points("changes", before + after)
    margins = [math.log(what_if_range(math.exp(effect)).high) - effect for effect in (0, 0.05, -0.35)]
    assert margins == pytest.approx([0.025, 0.05, 0.2], rel=1e-3)
    assert ratio_range(2) == (2, None, None)


def test_only_a_checked_core_is_called_validated():
    def times():
        return select(zkprof.load(modelled_run()), metric="user_time", basis="modelled", scope="process", kernel="")

    assert times().low.isna().all() and times().note.str.startswith("unvalidated").all()
    write_points("programs", points([1.1] * 9))
    rows = times()
    host, target = only(rows, cpu=rows.host.iloc[0]), only(rows, cpu="i5-11400")
    assert host.note.startswith("validated") and target.note.startswith("unvalidated") and "on zen3" in target.note
    assert (rows.high / rows.value).between(1.1, 1.12).all()


def test_a_chips_ranges_come_from_its_own_points():
    write_points("core", points([2] * 10))
    assert validation.chip_range(1).low is None
    write_points("chip", [*points([1.5] * 10), *points([1.65] * 10, "other")], validation.CHIP_POINTS)
    assert (time_range(1).high, validation.chip_range(1).high) == pytest.approx((2, 1.65))
    assert validation.chip_ratio_range(1).high == pytest.approx(1.1)


def test_errors_that_both_machines_share_leave_a_chips_ratio_narrow():
    errors = [0.7, 1.3] * 5
    write_points("chip", [*points(errors), *points([1.1 * each for each in errors], "other")], validation.CHIP_POINTS)
    assert validation.chip_ratio_range(1).high == pytest.approx(1.1)
    assert validation.chip_range(1).high > 1.4


def test_the_errors_of_short_work_widen_only_its_own_range():
    short = [
        each._replace(workload=f"short {each.workload}", modelled=0.003, measured=0.001) for each in points([1] * 10)
    ]
    elsewhere = [each._replace(core="other", modelled=0.0015) for each in short]
    long = [*points([1.2] * 10), *points([1.2] * 10, "other")]
    write_points("chip", [*long, *short, *elsewhere], validation.CHIP_POINTS)
    assert [validation.chip_range(1, seconds=each).high for each in (0.002, 2)] == pytest.approx([3, 1.2])
    assert [validation.chip_ratio_range(1, seconds=each).high for each in (0.002, 2)] == pytest.approx([2, 1])


def test_many_long_points_do_not_narrow_the_range_of_short_work():
    short = points([1])[0]._replace(workload="short", modelled=0.003, measured=0.001)
    elsewhere = short._replace(core="other", modelled=0.0015)
    long = [*points([1.2] * 40), *points([1.2] * 40, "other")]
    write_points("chip", [*long, short, elsewhere], validation.CHIP_POINTS)
    assert validation.chip_range(1, seconds=0.002).high == pytest.approx(3)
    assert validation.chip_ratio_range(1, seconds=0.002).high == pytest.approx(2)
