"""What the stages ask of DRAM."""

from collections.abc import Iterator
from dataclasses import replace

from zkprof.render import charts
from zkprof.render.page import Exhibit, Panel, Section
from zkprof.render.profile import tools
from zkprof.render.profile.exhibits import metric_columns, metrics_table, panel
from zkprof.render.profile.sentences.stages import of_peak
from zkprof.render.profile.view import Report, Selection, by_work
from zkprof.render.wording import provenance
from zkprof.results import Basis, figures_in, grouped, in_stage_order, metrics_in
from zkprof.results.catalogue import BANDWIDTH_SAMPLES

_RATES = metrics_in("bandwidth")
_TRAFFIC = ("dram_bytes", *_RATES, *metrics_in("streaming"))
_METHOD = (
    "perf reads the memory controllers at fixed intervals. They count the whole machine, so the `idle` baseline "
    "is part of every figure; it is shown, not subtracted.",
    "The peak is the busiest whole window, whose length is in the figure's note. A longer window gives a lower "
    "peak, so compare peaks only over equal windows.",
    "The machine's peak is what the same controllers see of the `stream` test, in which every core that the "
    "campaign may use reads a buffer far larger than the caches.",
    "A modelled bandwidth is the simulated traffic over the model's time, up to what the CPU's DRAM sustains. The peak "
    "demand is what the workers would ask without that limit. A store to a new page counts as a read from DRAM, though "
    "on hardware the kernel has just cleared that page in the cache.",
)


def section(report: Report) -> Section:
    exhibits = [
        Exhibit("Bandwidth over time", [*_timelines(report.measured, "Time (s)")]),
        metrics_table(report.measured, "DRAM traffic by stage", _TRAFFIC),
        *(metrics_table(each, "DRAM traffic by stage", _RATES) for each in report.apart),
        *tools.side_by_side(report, "Traffic", _RATES),
        Exhibit("Bandwidth demand over time", [*_timelines(report.traced, "Modelled time (s)")]),
        metrics_table(report.traced, "Bandwidth demand by stage", metrics_in("bandwidth", "bandwidth_demand")),
        metrics_table(report.traced, "Simulated traffic by stage", metrics_in("dram_traffic")),
    ]
    missing = tools.missing(report, "The host's DRAM traffic", ("dram_bytes", *_RATES), "bandwidth")
    missing += report.missing_for_target("Bandwidth demand", "mean_bandwidth")
    return Section("bandwidth", "DRAM bandwidth", exhibits, missing, (*_METHOD, *tools.method(report)))


def _timelines(selection: Selection, time_title: str) -> Iterator[Panel]:
    """The samples are of one repeat, so the table under them is of that one too."""
    rates = grouped(
        selection.results.repeats(*_RATES), lambda each: (by_work(each), each.stage, each.repeat, each.origin)
    )
    for view, samples in selection.views_of(*BANDWIDTH_SAMPLES).items():
        by_stage = grouped(figures_in(samples), lambda each: each.stage)
        for stage in sorted(in_stage_order(by_stage), key=lambda name: name != "prove"):
            first = by_stage[stage][0]
            own = [each for each in by_stage[stage] if each.origin == first.origin]
            if rows := rates.get((view, stage, first.repeat, first.origin)):
                table, chart = metric_columns(rows, _RATES), charts.timeline(own, time_title)
                shown = panel(view, rows, table, chart, stage, of_peak(rows, "peak_bandwidth"))
                of_one = " The first repeat." if first.basis == Basis.MEASURED and not first.imported else ""
                yield replace(shown, caption=shown.caption + of_one)


def host_limits(report: Report) -> Exhibit:
    metrics = ("stream_bandwidth", "mean_bandwidth", "peak_bandwidth")
    found = [each for each in report.measured.results.figures(*metrics) if not each.work.prover and not each.imported]
    if not found:
        return Exhibit("", [])
    table = metric_columns(found, metrics)
    table = replace(table, header=[replace(table.header[0], text="Test"), *table.header[1:]])
    return Exhibit("The host's own limits", [Panel("", provenance(found), table, data=found)])
