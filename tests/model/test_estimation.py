"""From windows to the whole stream, where the whole is known by construction."""

import random
from dataclasses import replace
from statistics import fmean, stdev

import numpy as np
import pytest
from support.streams import loop
from support.tracing import needs_x86

from zkprof.collectors.trace.windows import TOTAL, WINDOW, EventKind, Level, Misprediction
from zkprof.model.core.controls import CYCLES, Sample, controls_of, slopes_of
from zkprof.model.core.description import find_core
from zkprof.model.core.estimation import estimated, without_long_strings
from zkprof.model.core.simulator import MemoryTiming, Replay
from zkprof.model.core.totals import Totals

pytestmark = needs_x86
CORE, MEMORY = find_core("skylake"), MemoryTiming((14, 50, 300), (2, 4, 8), 40)
WINDOWS, LENGTH = 400, 50


def cut(text, events=lambda *_: (), totals=()):
    """Into windows that cover it. Each step of the chain reads a line of its own."""
    whole = loop(text, WINDOWS * LENGTH, lambda round_, _: 2**30 + 64 * round_, events)
    windows = np.zeros(WINDOWS, WINDOW)
    windows["first"] = windows["replayed"] = windows["counted"] = np.arange(WINDOWS) * LENGTH
    windows["end"], windows["weight"], windows["kernel"] = windows["counted"] + LENGTH, 1, "other"
    return replace(whole, windows=windows, totals=np.array([(False, "other", 0, *each) for each in totals], TOTAL))


def whole_of(windows, **more):
    return Totals.of([each.totals for each in estimated(Replay(windows), CORE, MEMORY, **more)])


def sample(windows, seed, count=80):
    chosen = windows.windows[sorted(random.Random(seed).sample(range(WINDOWS), count))]
    chosen["weight"] = WINDOWS / count
    return replace(windows, windows=chosen)


@pytest.fixture(scope="module")
def chase():
    """Half of its windows have misses, a few of them many."""
    chance = random.Random(1)
    counts = [chance.choice((0, 0, 0, 1, 2, 12)) for _ in range(WINDOWS)]
    missing = {LENGTH * window + at for window, count in enumerate(counts) for at in range(count)}
    miss = (EventKind.LOAD_MISS, Level.MEMORY)
    return cut("mov rax, [rax]", lambda at, _: [(*miss, 1)] * (at in missing), [(*miss, False, len(missing))])


def test_windows_that_cover_the_stream_give_it_exactly(chase):
    found = whole_of(chase)
    assert (found.cycles, found.variance) == (Replay(chase).on(CORE, MEMORY)["cycles"].sum(), 0)
    assert sum(found.path.values()) == found.cycles == sum(found.slots.values()) / CORE.parameters.width


@pytest.mark.parametrize("has_totals", [False, True])
def test_a_sample_is_unbiased_and_knows_its_error_which_totals_shrink(chase, has_totals):
    truth, stream = whole_of(chase).cycles, chase if has_totals else replace(chase, totals=chase.totals[:0])
    found = [whole_of(sample(stream, seed)) for seed in range(40)]
    spread = stdev(each.cycles for each in found)
    assert abs(fmean(each.cycles for each in found) - truth) < max(spread / 2, 0.002 * truth)
    assert fmean(each.variance for each in found) ** 0.5 == pytest.approx(spread, rel=0.35)
    assert spread / truth < 0.01 if has_totals else spread / truth > 0.1


def test_a_kernel_without_a_window_is_taken_to_be_like_the_rest():
    instructions = {(False, "other"): 10**6, (False, "ntt"): 1000}
    ntt, other = estimated(Replay(sample(cut("imul rax, rax"), 0)), CORE, MEMORY, instructions=instructions)
    assert (ntt.totals.windows, ntt.totals.cycles) == (0, pytest.approx(other.totals.cycles / 1000, abs=1))


@pytest.mark.parametrize("seed", range(6))
def test_one_long_string_counts_once_whether_or_not_a_window_has_it(seed):
    moved = (EventKind.STRING_BYTES, Level.L1)
    short, long = (
        cut("rep stosb", lambda at, _, size=size: [(*moved, size)] * (at == 7), [(*moved, True, size)])
        for size in (0, 2**30)
    )
    before, after = (whole_of(without_long_strings(sample(each, seed, 200))).cycles for each in (short, long))
    assert after - before == pytest.approx(2**30 / CORE.parameters.string_bytes, rel=1e-3)


@pytest.mark.parametrize("core", ["skylake", "golden-cove", "zen3"])
@pytest.mark.parametrize(("chains", "cause"), [(2, "dependences"), (4, "multiplier")])
def test_chains_that_fill_the_multiplier_are_bound_by_it(core, chains, cause):
    windows = loop(";".join(f"imul r{8 + at}, r{8 + at}" for at in range(chains)))
    (found,) = estimated(Replay(windows), find_core(core), MEMORY)
    assert found.totals.path[cause] > 0.9 * found.totals.cycles


def test_a_copy_that_no_window_met_costs_its_lines_at_the_rate_of_dram():
    prefetched = (EventKind.PREFETCH, Level.MEMORY)

    def with_total(lines):
        def events(at, _):
            return [(EventKind.LOAD_MISS, Level.L2, 1), (*prefetched, 60_000)] * (at % (2 * LENGTH) == 0)

        return whole_of(cut("mov rax, [rax]", events, [(*prefetched, False, lines)]))

    seen, more = with_total(WINDOWS // 2), with_total(WINDOWS // 2 + 10_000)
    assert more.cycles - seen.cycles == more.path["dram"] - seen.path["dram"] == 10_000 * MEMORY.line_cycles[-1]


def with_copies(met):
    """One window in 20 is of a copy, whose first 2 lines start a stream of 48. The sample has so many of them."""

    def events(at, _):
        if at // LENGTH % 20:
            return []
        if at % LENGTH < 2:
            return [(EventKind.LOAD_MISS, Level.MEMORY, 1)]
        return [(EventKind.LOAD_MISS, Level.L2, 1), (EventKind.PREFETCH, Level.MEMORY, 3)]

    lines = {(EventKind.LOAD_MISS, Level.MEMORY): 2, (EventKind.LOAD_MISS, Level.L2): 48}
    lines[EventKind.PREFETCH, Level.MEMORY] = 48
    whole = cut("mov rbx, [rax]", events, [(*kind, False, 20 * each) for kind, each in lines.items()])
    chosen = whole.windows[sorted([*range(0, 20 * met, 20), *range(1, 20 - met)])]
    chosen["weight"] = WINDOWS / len(chosen)
    return replace(whole, windows=chosen)


@pytest.mark.parametrize("met", [0, 1, 4])
def test_the_prefetches_of_copies_all_come_late_however_many_windows_met_one(met):
    found = whole_of(with_copies(met)).events
    assert 0.95 * 20 * 48 <= found["late_loads_from_memory"] <= 20 * 48 and found["late_stores_from_memory"] <= 1


def test_the_error_of_late_prefetches_falls_with_the_windows_that_met_them():
    errors = [whole_of(with_copies(met)).events["variance_of_late_from_memory"] ** 0.5 for met in (0, 4, 19)]
    assert 0.5 * 20 * 48 > errors[0] > errors[1] > 4 * errors[2] > 0


def test_the_misses_that_start_a_copy_cost_their_lines_and_no_latency():
    windows = with_copies(0)
    without = whole_of(replace(windows, totals=windows.totals[:0]))
    assert whole_of(windows).cycles - without.cycles == 20 * 50 * MEMORY.line_cycles[-1]


def test_a_rare_event_is_corrected_for_and_leaves_the_cost_of_others_alone():
    """One window has all the misses of code, and more mispredictions than any other."""
    fetched, mispredicted = (EventKind.FETCH_MISS, Level.MEMORY), (EventKind.MISPREDICTION, Misprediction.DIRECTION)
    chance = random.Random(2)
    wrong = {at for at in range(WINDOWS * LENGTH) if chance.random() < 0.03 or (at < LENGTH and at % 2)}

    def events(at, _):
        return [(*fetched, 1)] * (at < LENGTH and at % 2) + [(*mispredicted, 1)] * (at in wrong)

    whole = cut("add rax, rbx", events, [(*fetched, False, LENGTH // 2), (*mispredicted, False, len(wrong))])
    chosen = whole.windows[::10].copy()
    chosen["weight"] = 10
    assert whole_of(replace(whole, windows=chosen)).cycles == pytest.approx(whole_of(whole).cycles, rel=0.03)


@pytest.mark.parametrize("seed", range(5))
def test_a_few_windows_that_can_be_fitted_exactly_leave_each_event_near_its_usual_cost(seed):
    """As in a program whose start has all its events, and whose loop is the same in every window."""
    chance, kinds = np.random.default_rng(seed), controls_of(CORE, MEMORY)
    usual, counts = np.array([each.usual_cycles for each in kinds]), np.zeros((WINDOWS, len(kinds)))
    counts[:8] = chance.poisson(20, (8, len(kinds)))
    cycles = 3 * LENGTH + counts @ usual * chance.uniform(0.5, 1.5, WINDOWS)
    windows = Sample([CYCLES], cycles[:, None] / LENGTH, counts / LENGTH, np.full(WINDOWS, LENGTH), [cycles > 0])
    assert slopes_of(windows, kinds, 4)[:, 0] == pytest.approx(usual, rel=1)
