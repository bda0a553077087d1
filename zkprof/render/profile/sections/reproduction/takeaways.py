"""The table of the study's five takeaways."""

from collections.abc import Sequence

from zkprof.provers.toolchains.node import is_webassembly_circom
from zkprof.quantities import counted, listed, quantity
from zkprof.render.page import Cell, Exhibit, Panel, Table, cell, labels, unavailable_cell
from zkprof.render.profile.sections.reproduction.wording import extent, shortfall, why_not
from zkprof.render.profile.view import Report
from zkprof.render.wording import metric_name, phrase, sentence_case
from zkprof.results import Basis, Figure, Results, grouped, notes_of
from zkprof.results.catalogue import TOPDOWN_LEVEL_1
from zkprof.study.agreement import StallsOfCpu, published_stalls, stall_score
from zkprof.study.series import AMDAHL, CurveSeries, our_series, published_series
from zkprof.study.takeaways import (
    BOTTLENECK,
    BY_FIGURES,
    Inequality,
    Takeaway,
    TakeawayVerdict,
    judge,
    judge_bottleneck,
    stages_that_vary,
)

_WASM = "Compile is another program here: circom's WebAssembly build in node, where the study's was native."
_OPCODES = "The study's opcode counter prints only its top 17 rows, and wraps at 32 bits; ours counts them all."
_CLOCK = "The study's bandwidth is a mean of three CPUs at 2 GHz, and ours is of one CPU at its own clock."
_OVERLAP = "the figures are too close"
_FEW_CORES = "it needs times on three or more counts of cores, or a modelled trace. Add `trace` to --collect"


def exhibit(report: Report, origins: Sequence[Results], of_cpus: Sequence[StallsOfCpu], target: str) -> Exhibit:
    found = [_bottleneck(report, origins, of_cpus), *(_by_figures(report, origins, e, target) for e in BY_FIGURES)]
    rows = [
        [Cell(f"{number}. {takeaway.claim}", aside=takeaway.rule), *cells]
        for number, (takeaway, cells) in enumerate(zip((BOTTLENECK, *BY_FIGURES), found, strict=True), 1)
    ]
    table = Table(labels("Takeaway, in our words, and its rule", "Verdict", "Ours", "The study's"), rows, labels=4)
    caption = "The figures are those of the comparison that fares worst here, on each curve."
    is_wasm = is_webassembly_circom(report.stored.manifest.tools.get("circom", ""))
    remarks = [*([_WASM] if is_wasm else []), _CLOCK, _OPCODES]
    return Exhibit("The five takeaways", [Panel("", caption, table, remarks=remarks)])


def _ours(text: str, aside: str, figures: Sequence[Figure]) -> Cell:
    # The weakest basis, where CPUs differ in theirs.
    basis = max((each.basis for each in figures), key=list(Basis).index)
    return Cell(text, notes_of(*(each.notes for each in figures)), basis, aside, badge=basis)


def _theirs(text: str) -> Cell:
    return Cell(text, basis=Basis.PUBLISHED, badge=Basis.PUBLISHED)


def _unchecked(reason: str) -> list[Cell]:
    return [Cell(TakeawayVerdict.UNCHECKED), unavailable_cell(reason)]


def _varying(stages: list[str]) -> str:
    return f"It varies for {listed(stages)}." if stages else "It clearly varies for no stage."


def _bottleneck(report: Report, origins: Sequence[Results], of_cpus: Sequence[StallsOfCpu]) -> list[Cell]:
    published = {cpu: {stage: frozenset(each) for stage, each in of.items()} for cpu, of in published_stalls().items()}
    theirs = _theirs(_varying(stages_that_vary(published)))
    # One origin for all CPUs, or a model's error would pass for a difference between them.
    used = max(grouped(of_cpus, lambda each: each.series[0].origin).values(), key=len, default=[])
    if len(used) < 2:
        others = "it needs two or more of the study's CPUs. Trace with them in `simulate`"
        return [*_unchecked(others if used else why_not(report, origins, TOPDOWN_LEVEL_1, "trace")), theirs]
    candidates = {each.cpu: {stage: one.candidates for stage, one in each.stages.items()} for each in used}
    central = {
        each.cpu: {stage: frozenset([one.largest.metric]) for stage, one in each.stages.items()} for each in used
    }
    cells = [one for each in used for one in each.stages.values()]
    verdict, score, clear = judge_bottleneck(candidates), stall_score(cells), stages_that_vary(candidates)
    text = _varying(clear)
    if unclear := [stage for stage in stages_that_vary(central) if stage not in clear]:
        text += f" By the central figures, it {'also does' if clear else 'does'} for {listed(unclear)}."
    text += f" It is the study's category in {score.agreeing} of {score.cells}."
    reason = _OVERLAP if score.clear < score.cells else "it needs every stage on all three CPUs"
    why = reason if verdict == TakeawayVerdict.UNCHECKED else shortfall(used[0].series)
    where = f"{counted(len(used), 'CPU')}, {extent(used[0].series)}"
    return [Cell(verdict, aside=why), _ours(text, where, [each.largest for each in cells]), theirs]


def _by_figures(report: Report, origins: Sequence[Results], takeaway: Takeaway, target: str) -> list[Cell]:
    published = published_series(*takeaway.metrics)
    judgement = judge(takeaway, our_series(origins, *takeaway.metrics), target)
    if not judgement.series:
        is_untested = AMDAHL in takeaway.metrics and any(origin.of(AMDAHL) for origin in origins)
        reason = _FEW_CORES if is_untested else why_not(report, origins, takeaway.metrics, takeaway.collector)
        closest = _worst_of_each_curve(judge(takeaway, published).checks)
        return [*_unchecked(reason), _theirs(" ".join(_in_the_study(takeaway, each, published) for each in closest))]
    worst = _worst_of_each_curve(judgement.checks)
    text = " ".join(_comparison(takeaway, each, shows_threshold=True) for each in worst)
    text += _failures(judgement.checks)
    is_clear = judgement.verdict in (TakeawayVerdict.HOLDS, TakeawayVerdict.DIFFERS)
    why = phrase("" if is_clear else "inside the figures' bounds", shortfall(judgement.series))
    where = f"{judgement.series[0].cpu}, {extent(judgement.series)}"
    theirs = dict.fromkeys(_in_the_study(takeaway, each, published) for each in worst)
    ours = _ours(text, where, [each.greater for each in judgement.checks])
    return [Cell(judgement.verdict, aside=why), ours, _theirs(" ".join(theirs))]


def _failures(checks: Sequence[Inequality]) -> str:
    failed = [each for each in checks if each.is_met is False]
    if not failed:
        return ""
    stages = list(dict.fromkeys(each.greater.stage for each in failed))
    lesser = (each.lesser.stage for each in failed if isinstance(each.lesser, Figure))
    rivals = [stage for stage in dict.fromkeys(lesser) if stage not in stages]
    against = f" against {listed(rivals)}" if rivals else ""
    return f" Not met for {listed(stages)}{against}."


def _worst_of_each_curve(checks: Sequence[Inequality]) -> list[Inequality]:
    by_curve = grouped(checks, lambda each: each.greater.work.curve)
    return [min(of_curve, key=lambda each: each.margin) for of_curve in by_curve.values()]


def _in_the_study(takeaway: Takeaway, check: Inequality, published: Sequence[CurveSeries]) -> str:
    figures = next(each for each in published if each.curve in ("", check.greater.work.curve)).figures
    lesser = figures[check.lesser.stage, check.lesser.metric] if isinstance(check.lesser, Figure) else check.lesser
    return _comparison(takeaway, Inequality(figures[check.greater.stage, check.greater.metric], lesser))


def _comparison(takeaway: Takeaway, check: Inequality, shows_threshold: bool = False) -> str:
    def named(each: Figure) -> str:
        name = metric_name(each.metric).removesuffix(" share") if len(takeaway.metrics) > 1 else each.stage
        return f"{name} {cell(each).text}"

    greater, lesser = check.greater, check.lesser
    text = named(greater)
    if isinstance(lesser, Figure):
        text += f" against {named(lesser)}"
    elif shows_threshold:
        text += f", where the rule asks for {quantity(lesser, greater.unit)}"
    where = phrase(greater.work.curve, greater.stage if len(takeaway.metrics) > 1 else "")
    return f"{where}: {text}." if where else f"{sentence_case(text)}."
