"""The simulator core against a plain model, on generated traces; and the reader of its output."""

import json
import math
import os
import random
import struct
import subprocess
import tempfile
from bisect import bisect_right
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support import reference_model as model
from support.mutations import LENGTHS, SEEDS, mutated, mutated_bytes, within
from support.running import needs
from support.tracing import needs_x86

from zkprof.collectors.trace import building, record
from zkprof.collectors.trace.figures.stage import Subject, trace_figures
from zkprof.collectors.trace.machines import FrontEnd, Geometry, Machine, Shape, settings_text
from zkprof.collectors.trace.output.files import FILES
from zkprof.collectors.trace.output.stage import keep_trace
from zkprof.collectors.trace.windows import EventKind, Level, Windows
from zkprof.errors import StageFailed
from zkprof.results import Scope, figures_in

pytestmark = [needs_x86, needs("cc")]
CODE, DATA = 0x5555_0000_0000, 0x7F12_3400_0000


class Block(NamedTuple):
    thread: int
    address: int
    length: int
    ending: int  # 1 for a conditional branch
    accesses: tuple  # each is_store, word, value, offset and bytes


def play(blocks, geometries, workers, folder, *flags):
    options = [f"-I{building.SOURCES}", *flags]
    replay = building.compiled("replay", (Path(__file__).with_name("replay.c"), *building.CORE), options)
    lines = ([*each[:4], len(each.accesses), *(number for one in each.accesses for number in one)] for each in blocks)
    (folder / "script").write_text("\n".join(" ".join(map(str, line)) for line in lines))
    (folder / "settings").write_text(settings_text(geometries, workers, False))
    subprocess.run([building.launcher(), folder, replay, "replay", folder / "memory", folder / "script"], check=True)
    return record.Setup(engine="", mode="full", workers=workers, native_sets=(), offered_sets=(), geometries=geometries)


def kept(name, blocks, geometries, workers=1, *flags):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        keep_trace(folder, play(blocks, geometries, workers, folder, *flags), "", folder)
        return (folder / name).read_bytes()


def simulated(*arguments):
    return record.Summary.model_validate_json(kept(record.SUMMARY, *arguments))


def cache_counts(machine):
    return {name: machine[name] for name in record.MACHINE_COUNTERS}


def events_by_block(blocks, geometries, *kinds):
    """For each machine, the windows' events, each at the position where its block starts. One thread runs them all."""
    windows = Windows.from_bytes(kept(record.WINDOWS, blocks, geometries))
    starts = list(accumulate((block.length - 1 for block in blocks), initial=0))
    found, position = [[] for _ in geometries], 0
    for _, _, counted, end, *_ in windows.windows.tolist():
        for at, amount, kind, level, machine, _ in windows.events.tolist():
            if counted <= at < end and (not kinds or kind in kinds):
                start = starts[bisect_right(starts, position + at - counted) - 1]
                found[machine].append((start, EventKind(kind).name, Level(level).name, amount))
        position += end - counted
    return list(map(sorted, found))


def lines_of(address, size):
    return dict.fromkeys(model.folded(at) for at in (*range(address, address + size, 64), address + size - 1))


def modelled(blocks, geometry, workers=1):
    machine = model.Machine(geometry, workers)
    for block in blocks:
        for line in lines_of(block.address, block.length):
            machine.fetch(block.thread, line)
        for is_store, _, value, offset, size in block.accesses:
            for line in lines_of(value + offset, size):
                machine.access(block.thread, line, bool(is_store))
        machine.position += block.length - 1
    return machine


def generated(seed, threads, count, span=2**16):
    """Streams, hot lines, conflicts and random lines, shared by all threads. Each access has a word of its own."""
    chance, blocks, thread = random.Random(seed), [], 0
    streams = [[DATA + chance.randrange(span), chance.choice((-328, -128, -64, 24, 64, 128, 184))] for _ in range(4)]

    def address():
        stream = chance.choice(streams)
        stream[0] += stream[1]
        places = (stream[0], stream[0], DATA + chance.randrange(512), DATA + chance.randrange(span))
        return chance.choice((*places, DATA + 2**18 * chance.randrange(6), CODE + chance.randrange(4096)))

    for _ in range(count):
        thread = chance.randrange(threads) if chance.random() < 0.1 else thread
        accesses = [
            (int(chance.random() < 0.4), 1 + word, address(), 0, chance.choice((1, 8, 32)))
            for word in range(chance.randrange(4))
        ]
        blocks.append(Block(thread, CODE + 40 * chance.randrange(60), chance.choice((2, 40, 200)), 0, tuple(accesses)))
    return blocks


def shapes(sets):
    return st.builds(Shape, st.sampled_from(sets), st.sampled_from((1, 2, 4, 8, 12, 16, 20)))


geometries = st.builds(
    Geometry,
    l1i=shapes((1, 4)),
    l1d=shapes((1, 2, 3, 8)),
    l2=shapes((4, 10, 16)),
    llc=shapes((12, 32)),
    tlb=shapes((1, 3)),
    cores_per_l2=st.integers(1, 2),
    cores_per_llc=st.integers(1, 4),
    llc_instances=st.integers(1, 2),
    is_inclusive=st.booleans(),
    prefetch_distance=st.sampled_from((0, 3, 20)),
    page_bytes=st.sampled_from((2**12, 2**21)),
)
ROOMY = Geometry(
    **dict.fromkeys(("l1i", "l1d", "tlb"), Shape(64, 8)),
    l2=Shape(512, 8),
    llc=Shape(3072, 16),
    cores_per_llc=4,
    is_inclusive=True,
    prefetch_distance=0,
)


@pytest.mark.parametrize(
    "flags", [(), pytest.param(("-mno-avx2",), marks=pytest.mark.slow)], ids=["as built", "without AVX2"]
)
@settings(max_examples=60, phases=[Phase.generate])  # Shrinking takes minutes.
@given(
    machines=st.lists(geometries, min_size=1, max_size=3),
    seed=st.integers(0, 2**32),
    threads=st.integers(1, 5),
    workers=st.integers(1, 4),
)
def test_every_counter_equals_the_plain_model(flags, machines, seed, threads, workers):
    blocks = generated(seed, threads, 500)
    found = simulated(blocks, machines, workers, *flags).counts[0].machines
    for ours, geometry in zip(found, machines, strict=True):
        expected = modelled(blocks, geometry, workers).counts
        assert cache_counts(ours) == {name: (expected[name],) for name in record.MACHINE_COUNTERS}


@settings(max_examples=10, phases=[Phase.generate])
@given(machines=st.lists(geometries, min_size=1, max_size=3), seed=st.integers(0, 2**32))
def test_every_miss_and_prefetch_in_the_windows_equals_the_plain_model(machines, seed):
    blocks = generated(seed, 1, 300)
    assert events_by_block(blocks, machines) == [sorted(modelled(blocks, each).events) for each in machines]


@settings(max_examples=5)
@given(st.integers(0, 2**32))
def test_the_target_buffers_equal_the_plain_model(seed):
    chance = random.Random(seed)
    blocks = [Block(0, CODE + 8 * int(200 * chance.random() ** 3), 2, 1, ()) for _ in range(9000)]
    front_ends = [FrontEnd(btb=btb, return_stack=1) for btb in ((16,), (8, 40, 96))]
    expected = []
    for buffers in map(model.TargetBuffers, front_ends):
        levels = [buffers.level_with(block.address + 2) for block in blocks[:-1]]
        expected.append([(at, "BTB_MISS", level, 1) for at, level in enumerate(levels) if level != "L1"])
    machines = [ROOMY.model_copy(update={"front_end": each}) for each in front_ends]
    assert events_by_block(blocks, machines, EventKind.BTB_MISS) == expected


@pytest.mark.slow
def test_a_long_trace_with_its_miss_curve_and_timeline():
    blocks = generated(1, 2, 60_000, span=2**21)
    summary, machine = simulated(blocks, [ROOMY]), modelled(blocks, ROOMY)
    assert cache_counts(summary.counts[0].machines[0]) == {
        name: (machine.counts[name],) for name in record.MACHINE_COUNTERS
    }
    curve = model.curve_misses(machine.l1_misses, summary.curve_bytes)
    assert list(summary.counts[0].curve_misses) == curve and len(set(curve)) > 5
    assert sum(summary.whole.read[0]) == sum(
        machine.counts[f"llc_{kind}_misses"] for kind in ("load", "store", "fetch")
    )


@pytest.mark.slow
@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(st.integers(0, 1), st.integers(-200, 200), st.sampled_from((1, 4, 8, 32, 64, 512))),
        min_size=1,
        max_size=30,
    ),
    st.integers(0, 63),
)
def test_merging_a_blocks_accesses_keeps_the_lines_that_it_touches_and_dirties(accesses, alignment):
    merged = Block(
        0, CODE, 2, 0, tuple((is_store, 1, DATA + alignment, offset, size) for is_store, offset, size in accesses)
    )
    # Another thread then reads them all, so that each dirty one is written back; and pushes them out of its L2.
    sweep = [Block(1, CODE, 2, 0, ((0, 1, DATA + 64 * at, 0, 1),)) for at in range(-5, 15)]
    geometry = ROOMY.model_copy(update={"l2": Shape(1, 1)})
    ours, expected = (
        simulated([merged, *sweep], [geometry]).counts[0].machines[0],
        modelled([merged, *sweep], geometry).counts,
    )
    assert (
        ours["l1d_load_misses"][0] + ours["l1d_store_misses"][0]
        == expected["l1d_load_misses"] + expected["l1d_store_misses"]
    )
    assert abs(ours["l2_write_backs"][0] - expected["l2_write_backs"]) <= 1  # One may stay in the first thread's L2.


@pytest.mark.slow
@settings(max_examples=5)
@given(st.integers(0, 2**32))
def test_each_predictor_equals_the_plain_model(seed):
    chance, front_ends = random.Random(seed), (FrontEnd(), FrontEnd(predictor_entries=100, history=93))
    periods = [chance.choice((2, 3, 7, 70, 500, 0)) for _ in range(6)]
    branches = [
        (number, CODE + 64 * number + 2, bool(turn % period) if period else chance.random() < 0.3)
        for turn in range(1500)
        for number, period in enumerate(periods)
    ]
    blocks = []
    for _, after, taken in branches:
        blocks += [Block(0, after - 2, 2, 1, ()), Block(0, after + 30 * taken, 2, 0, ())]
    found = simulated(blocks, [ROOMY.model_copy(update={"front_end": each}) for each in front_ends]).counts[0].machines
    for ours, predictor in zip(found, map(model.Predictor, front_ends), strict=True):
        assert ours["conditional_branch_misses"] == (sum(predictor.mispredicts(*each) for each in branches),)


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    folder = tmp_path_factory.mktemp("output")
    setup = play(generated(1, 2, 50), [ROOMY], 1, folder)
    return setup, {name: (folder / name).read_bytes() for name in (*FILES, "settings", "segments")}


@given(name=st.sampled_from(FILES), place=st.floats(0, 0.99), byte=st.none() | st.integers(0, 255))
def test_cut_output_is_refused_and_damaged_output_never_crashes_the_reader(output, name, place, byte):
    setup, files = output
    at = int(place * len(files[name]))
    changed = files[name][:at] + (b"" if byte is None else bytes([byte]) + files[name][at + 1 :])
    with tempfile.TemporaryDirectory() as folder:
        for each, content in (files | {name: changed}).items():
            Path(folder, each).write_bytes(content)
        try:
            keep_trace(Path(folder), setup, "", Path(folder))
        except StageFailed:
            assert not Path(folder, record.SUMMARY).exists()
        else:
            assert byte is not None


def written(folder, files):
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder


@pytest.mark.parametrize("batch", LENGTHS)
@given(chance=SEEDS)
def test_damaged_output_is_refused_or_gives_finite_figures(output, batch, chance):
    setup, files = output
    subject = Subject(name="toy", machines=(Machine(cpu="toy", cores=2, geometry=ROOMY, ghz=2, dram_gb_s=10),))
    for _ in range(batch):
        name = chance.choice([*FILES, "totals", "totals"])
        text = files["totals"].decode().replace(",", ", ")
        changed = mutated([text], chance).encode() if name == "totals" else mutated_bytes(files[name], chance)
        with tempfile.TemporaryDirectory() as scratch, within(5):
            folder = written(Path(scratch), files | {name: changed})
            try:
                keep_trace(folder, setup, "", folder)
            except StageFailed:
                continue
            raw = {each: (folder / each).read_text() for each in (record.SUMMARY, record.OPCODES)}
            figures = trace_figures(raw, Scope.PROCESS, False, "a test", "toy", [subject])
            assert all(0 <= each.value < math.inf for each in figures_in(figures)), changed


@pytest.mark.parametrize("batch", LENGTHS)
@given(chance=SEEDS)
def test_damaged_stacks_never_crash_the_reader(output, batch, chance):
    setup, files = output
    maps, count = f"\nspace 1 {os.getpid()}\n".encode(), 64
    tables = struct.pack("<4I", count, count, 1, len(maps))
    tables += b"".join(struct.pack("<7Q6I", at, 5, 5, 0, 0, 0, 0, 0, 1, at, 1, 1, 1) for at in range(count))
    tables += struct.pack(f"<{count}Q5I", *range(CODE, CODE + count), 0, 1, 0, 1, 1)

    def read(stacks):
        with tempfile.TemporaryDirectory() as scratch, within(5):
            totals = json.loads(files["totals"])
            totals["bytes"]["stacks"] = len(stacks + maps)
            folder = written(Path(scratch), files | {"stacks": stacks + maps, "totals": json.dumps(totals).encode()})
            keep_trace(folder, setup, "command", folder)

    read(tables)
    for _ in range(batch):
        with suppress(StageFailed):
            read(mutated_bytes(tables, chance))
