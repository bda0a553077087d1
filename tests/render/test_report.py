import csv
import io
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from support.browser import every_chart_is_drawn, opened, saved, visit
from support.running import ROOT

import zkprof
from zkprof.render.html import page_parts
from zkprof.render.page import Cell, Exhibit, Page, Panel, Section, Table, cell, labels
from zkprof.render.table_notes import notes_under
from zkprof.results import Gap, RowStatus, notes_of

HOSTILE = '=1+1 </script><img src=x onerror="alert(1)"> <b>|[a](b) $(id) `x` 2^3'
STORED = ROOT / "tests/stored-runs"


def test_users_text_stays_text_everywhere(cli):
    cli("measure", "--stage", HOSTILE, "--collect", "time", "--out", "run", "--", "echo", HOSTILE)
    assert set(zkprof.load("run").stage) == {HOSTILE}
    assert {row["stage"] for row in csv.DictReader(io.StringIO(cli("export", "run").out))} == {f"'{HOSTILE}"}
    summary = Path("run/summary.md").read_text()
    assert r"\<img src=x" in summary and " <img" not in summary and "[a](b)" not in summary
    with opened(Path("run/index.html")) as page:
        assert every_chart_is_drawn(page) == 2 and not page.locator("main img").count()
        assert HOSTILE in visit(page, "overview").locator("table").inner_text()
        time = visit(page, "time")
        assert time.locator(".ytick text").first.text_content() == HOSTILE
        for button, column in (("Save table’s CSV", "stage"), ("Save chart’s CSV", "name")):
            assert {row[column] for row in csv.DictReader(io.StringIO(saved(time, button)[1]))} == {f"'{HOSTILE}"}
        assert HOSTILE in "".join(ElementTree.fromstring(saved(time, "Save SVG")[1]).itertext())


def test_a_failed_programs_words_are_not_typeset():
    gaps = Gap("ipc", "it said `no` at 2^3", status=RowStatus.FAILED), Gap("ipc", "add `counters`")
    shown = Panel("", "", Table(labels("", "x", "y"), [[Cell(""), *map(cell, gaps)]]))
    page = "".join(page_parts(Page("", "", [Section("overview", "", [Exhibit("", [shown])])])))
    assert "said `no` at 2^3" in page and "<code>counters</code>" in page


def test_a_note_is_said_once_with_where_it_holds():
    def figure(note):
        return Cell("1", notes_of(note.split("; ")), "measured")

    rows = [
        [Cell("a"), figure("all; row; column"), figure("all; row")],
        [Cell("b"), figure("all; column"), figure("all; one")],
    ]
    notes = notes_under(Table(labels("", "x", "y"), rows))
    assert [each.text for each in notes] == ["All.", "a: row.", "x: column.", "b (y): one."]
    rows = [[Cell("a"), figure(note)] for note in ("ours; two", "ours; two", "ours")]
    rows[2][0] = Cell("b")
    notes = notes_under(Table(labels("", "x"), [*rows, [Cell("c"), Cell("2", basis="published")]]))
    assert [each.text for each in notes] == ["Measured: ours.", "a: two."]


@pytest.mark.parametrize("name", sorted(path.stem for path in STORED.glob("*.csv")))
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_a_stored_run_opens_whole(cli, name, line_end):
    """The CSV is what the release that wrote the run exported. Later ones may add rows and columns."""
    shutil.copytree(STORED / name, "run")
    for path in (each for each in Path("run").rglob("*") if each.is_file() and each.suffix != ".parquet"):
        path.write_bytes(path.read_bytes().replace(b"\n", line_end))
    then = pd.read_csv(STORED / f"{name}.csv", dtype={"variant": str})
    now = pd.read_csv(io.StringIO(cli("export", "run").out), dtype={"variant": str})
    # An earlier model's figures are not kept, and the traces that they came from have nothing to replay.
    is_modelled = then.source.str.contains("trace") & (then.basis == "modelled") & (name < "format-3")
    withdrawn = now[now.metric.isin(then[is_modelled].metric) & (now.tool == "trace")]
    assert bool(is_modelled.any()) == bool(len(withdrawn)) and withdrawn.note.str.contains("Trace again with").all()
    then = then[~is_modelled]
    identity = [column for column in then.columns if column not in ("value", "low", "high", "note")]
    both = then.merge(now, on=identity, how="left", validate="one_to_one", indicator=True)
    assert set(both["_merge"]) == {"both"} and list(both.value_y) == pytest.approx(list(both.value_x), nan_ok=True)
    assert not cli("report", "run").err


def test_a_run_from_a_later_release_asks_for_an_upgrade(tmp_path):
    (tmp_path / "manifest.json").write_text('{"format": 99, "zkprof": "9.0"}')
    with pytest.raises(zkprof.ZkprofError, match="Upgrade"):
        zkprof.load(tmp_path)


def test_a_runs_pages_link_to_each_other_whichever_is_written_first(cli):
    shutil.copytree(STORED / "squaring-run", "run")
    Path("run/sizing-notes.html").write_text("mine")
    cli("size", "run", "--accelerator", "small-asic")
    cli("report", "run")
    cli("compare", "run", "run")
    pages = {"index.html": "Profile", "compare.html": "Comparison", "sizing-small-asic.html": "Sizing: small-asic"}
    for name in pages:
        links = re.search(r'<nav id="pages".*?</nav>', Path("run", name).read_text())[0]
        assert dict(re.findall(r'href="(.*?)".*?>(.*?)<', links)) == pages and f'"{name}" aria-current' in links
    assert Path("run/sizing-notes.html").read_text() == "mine"
