"""The study, reproduced: on figures made by hand, so that each verdict is known by construction."""

import re
from dataclasses import replace
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.pages import text_of_page
from support.running import ROOT
from support.topologies import HYBRID, topology

from zkprof.analysis.derived.scaling import CLIPPED, FLAT, SLOW_GROWTH
from zkprof.campaign.plan import plan
from zkprof.campaign.requests import requests_of
from zkprof.campaign.spec import read_preset, with_flags
from zkprof.collectors.timing.collector import Timing
from zkprof.machine.placement import CpuPool
from zkprof.model.validation import chip_ratio_range
from zkprof.provers.registry import PROVERS
from zkprof.render.profile import report
from zkprof.render.profile.sections.reproduction import TITLE
from zkprof.render.profile.sections.reproduction.contents import ORIGINALS
from zkprof.render.profile.view import Report
from zkprof.results import STAGES, Basis, Caveat, Figure, IntervalKind, Note, Results, Tool, Work, evolve
from zkprof.results.catalogue import OPCODE_SHARES, STALLS, TOPDOWN_LEVEL_1
from zkprof.results.notes import UNVALIDATED
from zkprof.store.jobs import Outcome, Status
from zkprof.store.manifest import new_manifest
from zkprof.store.run import read_run
from zkprof.study import agreement, takeaways
from zkprof.study.grid import coverage, is_reproduction
from zkprof.study.reference import reference_study
from zkprof.study.rows import study_rows
from zkprof.study.series import our_series, published_series
from zkprof.study.takeaways import TakeawayVerdict as Verdict
from zkprof.study.weak_scaling import projected_weak_scaling

I7, I5, I9 = CPUS = ("i7-8650U", "i5-11400", "i9-13900K")
BANDWIDTH, HOT, OPCODES, PARALLEL = takeaways.BY_FIGURES
FRONT, BAD, BACK = STALLS
MEASURED = {"basis": Basis.MEASURED, "tool": Tool.COUNTERS, "source": "perf", "notes": ()}
TRACED = {"tool": Tool.TRACE, "source": "trace"}


def row(
    metric, stage, value, margin=0, size=10, cpu=I9, curve="bn128", circuit="exponentiate", witness="ones", **labels
):
    work = Work("run", "machine", "host", cpu, "snarkjs-groth16", circuit, "", curve, size, 2**size, witness)
    bounds = {} if margin is None else {"low": value - margin, "high": value + margin, "interval": IntervalKind.RANGE}
    usual = {"basis": Basis.MODELLED, "tool": Tool.MODEL, "source": "model", "notes": (UNVALIDATED,)}
    where = {"work": work, "stage": stage, "scope": "process", "threads": 2}
    return Figure(metric, value, **usual | where | bounds | labels)


def by_stage(metric, values, **columns):
    return [row(metric, stage, value, **columns) for stage, value in zip(STAGES, values, strict=False)]


def origins(*tables):
    return [Results(rows) for rows in tables]


def verdict(takeaway, *tables):
    return takeaways.judge(takeaway, our_series(origins(*tables), *takeaway.metrics), I9).verdict


def topdown(cpu, largest, margin=0.01, **columns):
    """Retiring is above every stall, as it often is."""
    return [
        row(name, stage, {leader: 0.3, "retiring": 0.5}.get(name, 0.1), margin, cpu=cpu, **columns)
        for stage, leader in zip(STAGES, largest, strict=False)
        for name in TOPDOWN_LEVEL_1
    ]


def stalls_of(rows):
    return agreement.stalls(our_series(origins(rows), *TOPDOWN_LEVEL_1))


def requests(campaign):
    return requests_of(campaign, PROVERS)


def manifest_of(preset, **flags):
    asked = with_flags(read_preset(preset), flags).model_dump(mode="json", exclude_defaults=True)
    return new_manifest().model_copy(update={"campaigns": (asked,)})


@pytest.mark.parametrize("takeaway", takeaways.BY_FIGURES, ids=lambda each: each.metrics[0])
def test_the_studys_own_figures_meet_each_rule(takeaway):
    assert takeaways.judge(takeaway, published_series(*takeaway.metrics)).verdict == Verdict.HOLDS


def bandwidths(values, margin=0, **columns):
    """In units of 10 GB/s."""
    return by_stage("peak_bandwidth", [each * 1e10 for each in values], margin=margin and margin * 1e10, **columns)


def test_proving_must_also_come_near_the_studys_bandwidth():
    verdicts = [verdict(BANDWIDTH, bandwidths([0.1, 0.1, 0.1, each, 0.1])) for each in (1.3, 1.2)]
    assert verdicts == [Verdict.HOLDS, Verdict.DIFFERS]


def test_a_verdict_needs_every_stage_and_every_curve_that_ran():
    leading, trailing = [1, 5, 1, 6, 2], [1, 5, 1, 6, 6.5]
    assert verdict(BANDWIDTH, bandwidths(leading)) == Verdict.HOLDS
    assert verdict(BANDWIDTH, bandwidths(leading[:4])) == Verdict.UNCHECKED
    assert verdict(BANDWIDTH, bandwidths(leading, margin=2)) == Verdict.PROBABLY_HOLDS
    both = bandwidths(leading) + bandwidths(trailing, curve="bls12381")
    assert verdict(BANDWIDTH, both) == Verdict.DIFFERS
    measured = bandwidths(trailing, cpu="host", **MEASURED)
    assert verdict(BANDWIDTH, measured, bandwidths(leading)) == Verdict.DIFFERS


@pytest.mark.parametrize(
    "other",
    [
        {"witness": "random"},
        {"circuit": "squaring"},
        {"scope": "region"},
        {"kernel": "ntt"},
        {"size": 19},
        {"core_type": "cpu_atom"},
    ],
    ids=str,
)
def test_other_work_decides_nothing(other):
    assert verdict(BANDWIDTH, bandwidths([1, 5, 1, 6, 2], **other)) == Verdict.UNCHECKED


def test_modelled_figures_without_a_range_must_be_a_factor_of_2_apart():
    verdicts = [
        verdict(BANDWIDTH, bandwidths([10, 10, 10, 10 * each, 10], margin=None)) for each in (2.1, 1.9, 0.6, 0.4)
    ]
    assert verdicts == [Verdict.HOLDS, Verdict.PROBABLY_HOLDS, Verdict.PROBABLY_DIFFERS, Verdict.DIFFERS]


def test_where_the_target_lacks_a_figure_another_of_the_studys_cpus_stands_in():
    rows = bandwidths([1]) + bandwidths([1] * 5, cpu="host")
    assert verdict(BANDWIDTH, rows + bandwidths([1, 5, 1, 6, 2], cpu=I7)) == Verdict.HOLDS


def test_a_size_that_was_cut_short_favours_no_stage():
    rows = bandwidths([1, 5, 1, 6, 2]) + bandwidths([99], size=11)
    assert verdict(BANDWIDTH, rows) == Verdict.HOLDS
    assert [each.sizes for each in our_series(origins(rows), "peak_bandwidth")] == [(1024,)]


def test_hot_functions_and_the_share_that_moves_data_can_differ():
    def hot(memcpy):
        return [each for name in HOT.metrics for each in by_stage(name, [memcpy if "memcpy" in name else 0.07] * 5)]

    def mix(*shares):
        return [each for name, of in zip(OPCODE_SHARES, shares, strict=True) for each in by_stage(name, of)]

    assert (verdict(HOT, hot(0.051)), verdict(HOT, hot(0.049))) == (Verdict.HOLDS, Verdict.DIFFERS)
    compute, control = [0.3, 0.5, 0.3, 0.5, 0.5], [0.1] * 5
    assert verdict(OPCODES, mix(compute, control, [0.6, 0.4, 0.6, 0.4, 0.4])) == Verdict.HOLDS
    assert verdict(OPCODES, mix(compute, control, [0.6, 0.4, 0.6, 0.29, 0.4])) == Verdict.DIFFERS


def test_a_fit_through_two_points_gives_way_to_the_models_serial_share():
    fits, serial = [0.9, 0.1, 0.1, 0.5, 0.1], by_stage("projected_serial_share", [0.9, 0.5, 0.9, 0.2, 0.8])
    untested = by_stage("amdahl_parallel_share", fits, notes=(Note("untested", Caveat.TWO_POINT_FIT),))
    assert verdict(PARALLEL, untested) == Verdict.UNCHECKED
    assert verdict(PARALLEL, untested, serial) == Verdict.HOLDS
    assert verdict(PARALLEL, by_stage("amdahl_parallel_share", fits), serial) == Verdict.DIFFERS


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (topdown(I7, [FRONT]) + topdown(I9, [BACK]), Verdict.HOLDS),
        (topdown(I7, [FRONT], 0.11) + topdown(I9, [BACK], 0.11), Verdict.UNCHECKED),
        (topdown(I7, [BACK] * 5) + topdown(I9, [BACK] * 5), Verdict.UNCHECKED),
        ([each for cpu in CPUS for each in topdown(cpu, [BACK] * 5)], Verdict.DIFFERS),
    ],
)
def test_whether_the_bottleneck_depends_on_the_cpu(rows, expected):
    candidates = {each.cpu: {stage: one.candidates for stage, one in each.stages.items()} for each in stalls_of(rows)}
    assert takeaways.judge_bottleneck(candidates) == expected


def test_dominant_categories_are_counted_as_they_fall():
    rows = topdown(I7, [FRONT] * 5, 0.11) + topdown(I5, [BAD] * 5) + topdown(I9, [BACK] * 5) + topdown("host", [BAD])
    cells = [one for each in stalls_of(rows) for one in each.stages.values()]
    assert agreement.stall_score(cells) == agreement.StallScore(15, 5 + 2 + 3, 10, 2 + 3, FRONT, 9)


def test_table_ii_is_set_against_the_maximum_over_sizes():
    theirs = [0.18, 0.05, 0.29, 0.45, 0.15]
    ours = [value * factor for value, factor in zip(theirs, (0.1, 0.4, 0.6, 1.5, 3), strict=True)]
    rows = by_stage("llc_load_mpki", ours) + by_stage("llc_load_mpki", [0.001] * 5, size=11)
    ((_, rates),) = agreement.miss_rates(our_series(origins(rows), "llc_load_mpki"))
    score = agreement.miss_score(list(rates.values()))
    assert tuple(vars(score).values()) == pytest.approx((5, 2, 3, 0.6, 0.1, 3))


def test_a_cpu_with_fewer_threads_than_the_traces_workers_is_not_set_against_table_ii():
    rows = [each for cpu in CPUS for each in by_stage("llc_load_mpki", [0.1] * 5, cpu=cpu, threads=12)]
    assert [each.cpu for each, _ in agreement.miss_rates(our_series(origins(rows), "llc_load_mpki"))] == [I5, I9]


def projected_times(stage, seconds, sizes=range(10, 19), **columns):
    return [
        row("projected_wall_time", stage, time := seconds(2**size, cores), time / 4, size, detail=str(cores), **columns)
        for size, cores in product(sizes, (1, 2, 4, 8, 16, 24))
    ]


@settings(max_examples=8)
@given(st.floats(0, 1))
def test_projected_weak_scaling_finds_gustafsons_share(share):
    rows = projected_times("prove", lambda size, cores: size / (1 - share + share * cores), range(10, 13))
    *speedups, fit = projected_weak_scaling(*origins(rows))
    assert [each.value for each in speedups] == pytest.approx([1, 1 + share, 1 + 3 * share])
    assert fit.value == pytest.approx(share, abs=1e-6) and FLAT not in fit.notes
    assert speedups[-1].high == pytest.approx(chip_ratio_range(1 + 3 * share).high or 1 + 3 * share)


def test_projected_weak_scaling_starts_where_the_study_does_and_flags_a_flat_stage():
    *speedups, fit = projected_weak_scaling(*origins(projected_times("verify", lambda size, cores: 1)))
    assert [(each.work.size, each.value) for each in speedups] == [(13 + step, 2**step) for step in range(5)]
    assert FLAT in fit.notes
    assert projected_weak_scaling(*origins(projected_times("verify", lambda size, cores: 1, [10]))) == []


def test_a_weak_speed_up_beyond_the_cores_is_explained():
    *speedups, fit = projected_weak_scaling(*origins(projected_times("prove", lambda size, cores: size**0.5 / cores)))
    assert speedups[-1].value == pytest.approx(64) and SLOW_GROWTH in speedups[-1].notes
    assert fit.value == 1 and CLIPPED in fit.notes


def test_only_a_campaign_about_the_studys_work_gets_the_section():
    assert is_reproduction(manifest_of("paper")) and is_reproduction(manifest_of("paper", sizes=10, collect="trace"))
    assert is_reproduction(manifest_of("smoke", witness="Ones", circuit="exponentiate"))
    others = [manifest_of("quick"), manifest_of("paper", witness="random"), manifest_of("paper", circuit="squaring")]
    assert not any(map(is_reproduction, [*others, new_manifest()]))


def test_the_paper_preset_plans_each_counterpart_from_small_sizes_to_large():
    campaign, study = read_preset("paper"), reference_study()
    grid = set(product(study.curves, study.constraint_counts, STAGES))
    for collector in {each.collector for each in ORIGINALS}:
        asked = [each for each in requests(campaign) if collector in each.collect and "process" in each.scopes]
        works = [(work, each.stages) for each in asked for series in each.series for work in series.values()]
        assert {(work.curve, work.constraints, stage) for work, stages in works for stage in stages} == grid
    assert {"i7", "i5", "i9"} <= set(campaign.simulate)
    timed = requests(with_flags(campaign, {"collect": "time,scaling", "repeat": 1}))
    jobs = [each.job for each in plan(timed, CpuPool.of(topology(**HYBRID)), {"time": Timing()})]
    sizes = [job.workload.constraints for job in jobs]
    assert sizes == sorted(sizes)
    cut = jobs[: sizes.index(2**12) + 1]
    found = coverage(Outcome(job=job, scopes=("process",), status=Status.DONE) for job in cut)
    assert [(each.whole, each.partial) for each in found] == [((1024, 2048), (4096,)), ((1024, 2048), ())]


def parts_of(text, heading):
    return dict(part.partition("\n")[::2] for part in text.split(f"\n{heading} "))


@pytest.fixture
def report_of():
    """Make a whole report, as if the `paper` preset had given these rows. Return its exhibits, by section."""

    def write(measured=(), traced=(), modelled=(), **flags):
        stored = read_run(ROOT / "tests/stored-runs/format-1-traced")
        manifest = stored.manifest.model_copy(update={"campaigns": manifest_of("paper", **flags).campaigns})
        stored = replace(stored, manifest=manifest, outcomes=[])
        summary = text_of_page(report.page_of(Report(stored, Results([*measured, *traced, *modelled]))))
        return {title: parts_of(text, "###") for title, text in parts_of(summary, "##").items()}

    return write


def test_a_run_with_nothing_done_checks_nothing_and_names_each_cure(report_of):
    shown = report_of(collect="trace")[TITLE]
    assert shown["The five takeaways"].count(f"| {Verdict.UNCHECKED} |") == 5
    assert shown["Where each counterpart is"].count("| unavailable") == len(ORIGINALS)
    assert "| Verdict | Ours |" in shown["The five takeaways"]
    assert re.search(r"- 3\. Big integers.*Add `hotspots` to --collect", shown["The five takeaways"])
    assert "Resume the run" in shown["The five takeaways"] and "2^10 to 2^18 on bn128 and bls12381" in shown[""]


def test_every_counterpart_that_the_section_names_is_in_the_report(report_of):
    sizes = (10, 11, 12)
    values = {"loads": 9, "stores": 9, "llc_load_mpki": 0.1, "peak_bandwidth": 1e9} | dict.fromkeys(OPCODE_SHARES, 0.3)
    traced = [
        row(metric, stage, value, size=size, cpu=cpu, basis=Basis.SIMULATED, **TRACED)
        for (metric, value), stage, size, cpu in product(values.items(), STAGES, sizes, CPUS)
    ]
    traced += by_stage("study_row_count", [9] * 5, detail="control jne", basis=Basis.TRACED, **TRACED)
    host = {"cpu": "host", **MEASURED}
    measured = [
        each for name in (*HOT.metrics, "gustafson_parallel_share") for each in by_stage(name, [0.2] * 5, **host)
    ]
    measured += [
        each
        for workers in (1, 2)
        for each in by_stage("weak_speedup", [workers] * 5, size=9 + workers, threads=workers, **host)
    ]
    largest = {I7: [FRONT] * 5, I5: [BACK] * 5, I9: [BACK] * 5}
    modelled = [
        *(each for cpu, size in product(CPUS, sizes) for each in topdown(cpu, largest[cpu], size=size)),
        *(each for stage in STAGES for each in projected_times(stage, lambda size, cores: size / cores, sizes)),
        *by_stage("projected_serial_share", [0.9, 0.5, 0.9, 0.2, 0.8]),
        *(each for cores in (1, 24) for each in by_stage("projected_speedup", [cores] * 5, detail=str(cores))),
    ]
    sections = report_of(measured, traced, modelled)
    shown = sections[TITLE]
    where, table = shown["Where each counterpart is"], shown["The five takeaways"]
    for title, section, _ in (place for each in ORIGINALS for place in each.places):
        assert (f"“{title}” under {section}" if section else f"“{title}” below") in where
        assert any(each.startswith(title) for each in sections[section or TITLE])
    assert "unavailable" not in where and "| measured on host; modelled |" in where
    assert "Loads, traced, against size" in sections["Memory"] and list(sections)[-2:] == [TITLE, "Machine and method"]
    verdicts = [line.split(" | ")[1] for line in table.splitlines() if re.match(r"\| \d", line)]
    assert [each.split()[0] for each in verdicts] == ["holds", "differs", "holds", "differs", "holds"]
    assert "Not met for prove against compile, setup, witness and verify." in table
    assert "on 3 of the study's 18 sizes and curves" in verdicts[0]
    assert "Modelled: 10 of 15 agree" in shown["Agreement with the study's dominant top-down category"]
    assert "| 0.56× (0.100 against 0.18)" in shown["Agreement with Table II: LLC load MPKI"]


def test_what_is_set_beside_the_study_is_exported():
    traced = [
        row("llc_load_mpki", stage, size / 100, size=size, cpu=I9, basis=Basis.SIMULATED, **TRACED)
        for stage, size in product(STAGES, (10, 11))
    ]
    modelled = [each for cpu in CPUS for each in topdown(cpu, [BACK] * 5, size=10)]
    rows = study_rows(Results([*traced, *modelled]), is_whole=True)
    found = {(e.metric, e.variant, e.detail, e.work.cpu, e.stage): e for e in rows}
    theirs = next(e for e in published_series("llc_load_mpki") if (e.cpu, e.curve) == (I9, "bn128")).figures
    assert found["study_aggregate", "beside", "llc_load_mpki", I9, "prove"].value == 0.11
    assert found["study_ratio", "", "llc_load_mpki", I9, "prove"].value == 0.11 / theirs["prove", "llc_load_mpki"].value
    assert found["study_score", "stalls", "cells", "", ""].value == 15 and len(found) == len(rows)
    assert not study_rows(Results(evolve(e, work=e.work._replace(witness="random")) for e in traced), is_whole=False)
