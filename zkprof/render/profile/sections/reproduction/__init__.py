"""Our figures beside the reference study's, and for a campaign that is about its work, how far they agree."""

from zkprof.render.page import Exhibit, Section
from zkprof.render.profile.sections.reproduction import agreement, beside, contents, figures, opcodes, takeaways
from zkprof.render.profile.view import Report
from zkprof.results.catalogue import LLC_MPKI, TOPDOWN_LEVEL_1
from zkprof.study.agreement import miss_rates, stalls
from zkprof.study.grid import is_reproduction
from zkprof.study.opcode_replay import replays
from zkprof.study.reference import DOMINANT, reference_study
from zkprof.study.series import our_series
from zkprof.study.weak_scaling import projected_weak_scaling

TITLE = "The study, reproduced"
_TABLES = {
    "time_share": "share of the time",
    DOMINANT: "the largest stall",
    LLC_MPKI: "LLC load MPKI",
    "peak_bandwidth": "peak bandwidth",
    "strong_speedup": "strong speed-up",
    "amdahl_parallel_share": "parallel share by Amdahl's law",
    "gustafson_parallel_share": "parallel share by Gustafson's law",
}
_METHOD = (
    "Only the study's work counts here: its circuit, its witness of ones, its sizes, and each stage as a whole "
    "process. A row is over the sizes at which all of its stages are done. Nothing is fitted to the study.",
    "The takeaways are in our words, one for each of the study's analyses. Each rule is one that the study's own "
    "figures meet, and it must be met on every curve that ran. A measurement is preferred to a simulation or a model, "
    "and the target to another CPU. A comparison inside its figures' bounds is only probable, as is one of modelled "
    "figures that have no range and are within a factor of 2.",
    "The study's dominant category is set against our largest stall, so retiring is left out. Where it names two, "
    "either agrees. Shares are means over the sizes and then over the curves, on the P-cores of a hybrid CPU.",
    "The model runs each CPU at its turbo clock, where the study pinned it to 2 GHz, so DRAM is more cycles away. "
    "The study had a worker for each core of each CPU; a trace has the workers that its row names. Misses and "
    "bandwidth are left out for a CPU with fewer threads than that: run the preset with it as --cpu.",
    "Modelled weak speed-up is n times the projected time on one thread, over that of n times the size on n threads.",
)


def section(report: Report) -> Section | None:
    is_whole = is_reproduction(report.stored.manifest)
    if not (is_whole or report.of_the_study.results.rows()):
        return None
    study, own = reference_study(), report.of_the_study
    replayed = Exhibit(
        "The study's counter, replayed on our counts", [*map(opcodes.replay_panel, replays(report.traced.results))]
    )
    tables = [*(beside.beside_the_study(own, *each) for each in _TABLES.items()), beside.hot_functions(own)]
    tables += [opcodes.mix(own), replayed]
    cited = (f"The study is {study.citation}. {' '.join(study.caveats)}", *(opcodes.METHOD if replayed.panels else ()))
    if not is_whole:
        return Section("study", "The study", tables, method=cited)
    return Section("study", TITLE, [*_reproduced(report), *tables], contents.missing(report), (*_METHOD, *cited))


def _reproduced(report: Report) -> list[Exhibit]:
    target = report.stored.manifest.target
    name = target.name if target else ""
    origins = (*(each.results for each in report.by_each_tool), report.of_all_cpus, report.model.stages)
    topdown = our_series(origins, *TOPDOWN_LEVEL_1)
    of_cpus = stalls(topdown)
    compared = [
        agreement.of_stalls(of_cpus),
        agreement.of_miss_rates(miss_rates(our_series(origins, LLC_MPKI))),
        figures.topdown(topdown, name),
        figures.weak_scaling(projected_weak_scaling(report.model.stages), name),
    ]
    return [
        takeaways.exhibit(report, origins, of_cpus, name),
        contents.done(report),
        contents.exhibit(report, origins, compared),
        *compared,
    ]
