"""On generated measurements, whose law is known."""

import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from zkprof.model.growth.extrapolation import TimedSeries, extrapolate
from zkprof.model.growth.fit import scaled, shifted, widened
from zkprof.model.growth.host_time import HostTime
from zkprof.model.growth.law import Law
from zkprof.results import Figure, Work
from zkprof.results.intervals import Interval

SIZES, TARGET = [2**size for size in range(10, 15)], 2**20


def stepped(constraints):
    domain = 2 ** constraints.bit_length()
    return constraints + domain * math.log2(domain) / 10


@given(st.floats(0, 10), st.floats(1e-6, 1e-2), st.integers(2**10, 2**30))
def test_exact_measurements_give_the_law_back(fixed, speed, target):
    found = scaled({size: [fixed + speed * stepped(size)] * 2 for size in SIZES}, stepped, target)
    assert found == pytest.approx([fixed + speed * stepped(target)] * 3, rel=1e-6)


@given(st.floats(0, 1e9), st.integers(2**10, 2**30))
def test_a_law_in_its_own_unit_is_only_shifted(fixed, target):
    found = shifted({size: [fixed + stepped(size)] for size in SIZES}, stepped, target)
    assert found == pytest.approx([fixed + stepped(target)] * 3, rel=1e-6)


def test_a_flat_law_gives_the_mean():
    assert scaled({1024: [0.9, 1.1], 4096: [0.8, 1.2]}, lambda _: 0, TARGET).value == pytest.approx(1)


def test_start_up_is_never_negative():
    found = scaled({1000: [0.5, 0.5], 2000: [2, 2]}, float, 10_000)
    assert found.value == 10 and found.high >= 14  # The free line, which gives 14, stays in the interval.


def test_a_law_that_is_wrong_for_small_sizes_does_not_move_a_large_one():
    measured = {1000: [0.8, 0.8], 4000: [4, 4], 16_000: [16, 16]}
    assert scaled(measured, float, 256_000).value == pytest.approx(256)


def coverage(fit, truth, noisy, sizes, repeats):
    seeded, trials = random.Random(1), 400
    found = (fit({size: noisy(seeded, truth(size), repeats) for size in sizes}, stepped, TARGET) for _ in range(trials))
    return sum(each.low <= truth(TARGET) <= each.high for each in found) / trials


def relative_noise(seeded, mean, repeats):
    return [mean * seeded.gauss(1, 0.05) for _ in range(repeats)]


def shared_luck(seeded, mean, repeats):
    luck = seeded.gauss(1, 0.05)
    return [mean * luck * seeded.gauss(1, 0.01) for _ in range(repeats)]


@pytest.mark.parametrize(
    ("noisy", "sizes", "repeats", "least"),
    [
        (relative_noise, SIZES, 3, 0.93),
        (relative_noise, SIZES, 1, 0.92),
        (relative_noise, SIZES[::4], 2, 0.92),
        (shared_luck, SIZES, 3, 0.88),
    ],
)
def test_the_interval_of_a_time_covers_the_truth_nearly_as_often_as_it_says(noisy, sizes, repeats, least):
    assert least <= coverage(scaled, lambda size: 0.5 + 1e-4 * stepped(size), noisy, sizes, repeats) <= 0.995


def test_the_interval_of_a_peak_covers_the_truth_about_95_times_in_100():
    def noisy(seeded, mean, repeats):
        return [seeded.gauss(mean, 500) for _ in range(repeats)]

    assert 0.93 <= coverage(shifted, lambda size: 1e5 + stepped(size), noisy, SIZES, 3) <= 0.995


def test_the_whole_interval_covers_a_machine_whose_phases_weigh_otherwise_and_whose_repeats_share_their_noise():
    work = Work("run", "machine", "host", "host", "snarkjs-groth16", "squaring", "", "bn128", None, None, "random")
    model, seeded, covered = HostTime(Law(work, "prove", "process"), 1), random.Random(1), 0
    phases = {size: model.phases(size) for size in (*SIZES, TARGET)}
    for _ in range(60):
        weights = [seeded.lognormvariate(0, 0.2) for _ in phases[TARGET]]
        truth = {n: 0.7 + sum(w * each.cpu_s for w, each in zip(weights, phases[n], strict=True)) for n in phases}
        rows = tuple(
            Figure(metric, value, work=work._replace(constraints=size), repeat=repeat)
            for size in SIZES
            for repeat, value in enumerate(shared_luck(seeded, truth[size], 3))
            for metric in ("wall_time", "cpu_time", "peak_rss")
        )
        found = extrapolate(TimedSeries(work, "prove", "process", 1, 1, rows, model), TARGET, "").figures["wall_time"]
        covered += found.low <= truth[TARGET] <= found.high < 2 * truth[TARGET]
    assert covered >= 57


def test_doubts_add_in_quadrature():
    assert widened(Interval(100, 100, 100), [0.3, -0.4]) == pytest.approx([100, 100 / math.e**0.5, 100 * math.e**0.5])
    assert widened(Interval(100, 97, 104), []) == (100, 97, 104)
