"""Writes reports/study.md from a run of the `paper` preset, with the report's own words.

Usage: study_page.py RUN
"""

import re
import sys
from pathlib import Path

from zkprof.errors import BadInput
from zkprof.quantities import duration
from zkprof.render.markdown import section_text
from zkprof.render.profile.choices import WITNESS
from zkprof.render.profile.report import report_page
from zkprof.render.profile.sections.reproduction import TITLE
from zkprof.store.run import read_run
from zkprof.study.reference import reference_study

PAGE = Path(__file__).parents[1] / "reports" / "study.md"
HEADING = f"# {TITLE}\n\n<!-- Written by benchmarks/study_page.py. -->\n"


def tables(summary: str) -> str:
    """The study's section, and then the tables elsewhere in the report that it points to."""
    section = re.search(rf"^## {TITLE}\n(.*?)(?=^## |\Z)", summary, re.M | re.S)
    if not section:
        raise BadInput("This run is not of the study's work. Make one with `--preset paper`.")
    titles = dict.fromkeys(re.findall("“([^”]+)” under", section[1]))
    # A title may go on with its origin, as in "Loads, traced" or "Strong scaling on the host".
    patterns = (rf"^### {re.escape(each)}(?:(?:,|:| on | against )[^\n]*)?\n.*?(?=^##|\Z)" for each in titles)
    exhibits = (found for each in patterns for found in re.findall(each, summary, re.M | re.S))
    text = re.sub("^###", "##", "".join([section[1], *exhibits]), flags=re.M)
    return re.sub(r" Sources?( on [^:]+)?: .*", "", text).strip()  # The page names the tools once.


def renew(folder: Path) -> None:
    stored = read_run(folder)
    page = report_page(stored)
    chosen = next((each for each in page.choices if each[WITNESS] == reference_study().witness), page.opening)
    found, manifest = tables("\n".join(section_text(each, chosen) for each in page.sections)), stored.manifest
    assert manifest.host
    versions = [f"{name} {version}".replace(f"{name} {name}", name) for name, version in manifest.tools.items()]
    collectors = (manifest.collector(name).tool for name in manifest.collectors)
    tools = ", ".join(dict.fromkeys(filter(None, [*versions, *collectors])))
    host = f"{manifest.host.name} ({manifest.host.microarchitecture}), {len(manifest.host.topology.allowed_cpus)} CPUs"
    spent = duration(sum(each.usage.wall_s for each in stored.outcomes if each.usage))
    about = f"The host was {host}, with {tools}. The jobs took {spent}, without making their inputs."
    PAGE.write_text(f"{HEADING}\n{about}\n\n{found}\n", encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        renew(Path(sys.argv[1]))
    except BadInput as error:
        print(error, file=sys.stderr)
        sys.exit(2)
