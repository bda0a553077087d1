"""The real perf and node, through zkprof's commands."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.browser import every_chart_is_drawn, exhibit, opened
from support.running import FORBIDDEN_PERF, executable, needs, needs_two_cpus, only, put_on_path, select, zkprof_process

import zkprof
from zkprof.collectors.hotspots.collector import Hotspots
from zkprof.machine.host import read_host
from zkprof.machine.placement import CpuPool
from zkprof.results.table import IDENTITY_COLUMNS

OWN_CAMPAIGN = ("--campaign", os.devnull)  # The flags alone say what runs.
ONCE = ("--collect", "hotspots", "--repeat", 1, "--warmup", 0)
SPLIT_JS = """
const spin = (ms) => `const used = () => process.cpuUsage().user + process.cpuUsage().system, end = used() + ${ms}e3;
  let x = 1; while (used() < end) for (let i = 0; i < 1e6; i++) x = (x * 31 + i) | 0; return x;`;
const seventy = eval(`(function seventy() { ${spin(700)} })`), thirty = eval(`(function thirty() { ${spin(300)} })`);
seventy(); thirty();
"""


@pytest.fixture(scope="module")
def real_perf():
    host = read_host()
    if obstacle := Hotspots.probe(host, CpuPool.of(host.topology)).obstacle:
        pytest.skip(obstacle)


@pytest.fixture(scope="module")
def split(tmp_path_factory):
    program = tmp_path_factory.mktemp("split") / "a <b> split"
    source = Path(__file__).with_name("split.c")
    subprocess.run(["cc", "-O0", "-fno-omit-frame-pointer", "-pthread", "-o", program, source], check=True)
    return program


@pytest.fixture
def forbidden_perf(tmp_path, monkeypatch):
    executable(tmp_path / "bin" / "perf", FORBIDDEN_PERF)
    put_on_path(monkeypatch, tmp_path / "bin")


def share(table, metric, **wanted):
    return only(table, metric=metric, **wanted).value


def total_share_of(table, function):
    rows = select(table, metric="function_total_share")
    return rows[rows.detail.str.match(rf"{function}\b")].value.sum()


@needs("cc")
def test_a_split_of_70_to_30_is_reported_within_3_points(cli, real_perf, split, tmp_path):
    said = cli("measure", *ONCE, "--out", "run", "--", split)
    table = zkprof.load("run")
    for metric in ("function_share", "function_total_share"):
        assert share(table, metric, detail="seventy") == pytest.approx(0.7, abs=0.03)
        assert share(table, metric, detail="thirty") == pytest.approx(0.3, abs=0.03)
    assert share(table, "function_total_share", detail="both") > 0.97 and re.search(r"seventy \d\d%", said.out)
    assert share(table, "samples") > 200 and "inventory" not in said.out

    cli("export", "run", "--output", "stacks.folded")
    lines = [line.rpartition(" ") for line in (tmp_path / "stacks.folded").read_text().splitlines()]
    assert sum(int(count) for _, _, count in lines) == share(table, "samples")
    assert max(lines, key=lambda line: int(line[2]))[0].endswith(";main;both;seventy")


@pytest.mark.slow
@pytest.mark.alone
@needs("cc")
@needs_two_cpus
def test_the_timeline_finds_a_serial_half(cli, real_perf, split):
    cli("measure", *ONCE, "--out", "run", "--", split, "threads")
    serial = only(zkprof.load("run"), metric="serial_time_share")
    if "idle machine" in serial.note:
        pytest.skip(serial.note)
    assert serial.value == pytest.approx(0.5, abs=0.1)


def test_a_script_that_starts_node_gets_names_and_no_litter(cli, real_perf, tmp_path):
    (tmp_path / "split.js").write_text(SPLIT_JS + "require('fs').writeFileSync('pid', `${process.pid}`);")
    cli("measure", *ONCE, "--out", "run", "--", "sh", "-c", "node split.js")
    table = zkprof.load("run")
    seventy, thirty = total_share_of(table, "seventy"), total_share_of(table, "thirty")
    assert seventy > 0.5 and seventy / (seventy + thirty) == pytest.approx(0.7, abs=0.03)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["pid", "run", "split.js"]
    assert not Path(f"/tmp/perf-{(tmp_path / 'pid').read_text()}.map").exists()


@needs("cc")
@needs("setpriv")
@pytest.mark.skipif(os.getuid() != 0, reason="the other tests already run without privilege")
def test_without_privilege_perf_samples_user_mode(real_perf, split, tmp_path):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
        pytest.skip("needs a kernel.perf_event_paranoid of 2")
    unprivileged = ("setpriv", "--bounding-set", "-perfmon,-sys_admin", sys.executable, "-m", "zkprof")
    subprocess.run([*unprivileged, "measure", *map(str, ONCE), "--out", tmp_path / "run", "--", split], check=True)
    table = zkprof.load(tmp_path / "run")
    seventy = only(table, metric="function_total_share", detail="seventy")
    assert seventy.value == pytest.approx(0.7, abs=0.03) and "user mode only" in seventy.note
    assert only(table, metric="page_fault_share").basis == "unavailable"


def test_what_perf_leaves_in_a_run_has_no_argument_and_no_folder(cli, real_perf, tmp_path):
    script = executable(tmp_path / "private" / "busy.js", "for (let i = 0; i < 1e8; i++);")
    once = ("--collect", "hotspots,counters", *ONCE[2:])
    cli("measure", *once, "--out", "run", "--", "node", script, "--key", "hunter2")
    kept = [path for name in ("samples.json", "perf-stat.csv") for path in tmp_path.glob(f"run/jobs/*/{name}")]
    assert len({path.name for path in kept}) == 2
    assert not any(secret in path.read_text() for path in kept for secret in ("hunter2", "private/", str(tmp_path)))


def test_the_command_finds_the_programs_of_its_own_path(cli, real_perf, tmp_path, monkeypatch):
    executable(tmp_path / "bin" / "false", "#!/bin/sh\necho mine >ran\n")
    put_on_path(monkeypatch, tmp_path / "bin")
    cli("measure", *ONCE, "--out", "run", "--", "false")
    assert (tmp_path / "ran").read_text() == "mine\n"


def test_a_command_that_fails_is_a_failure_and_one_too_short_has_no_shares(cli, real_perf):
    assert "it exited 3" in cli("measure", *ONCE, "--out", "bad", "--", "sh", "-c", "exit 3", expect=1).err
    assert "--collect hotspots" in cli("export", "bad", "--format", "folded", expect=2).err
    cli("measure", *ONCE, "--out", "short", "--", "true")
    assert only(zkprof.load("short"), metric="function_share").basis == "unavailable"


@pytest.mark.slow
@pytest.mark.xdist_group("hotspots")  # It shares the inputs of `proof`.
def test_without_perf_node_samples_itself(cli, forbidden_perf):
    what = ("--circuit", "squaring", "--sizes", 11, "--stages", "prove", "--scopes", "region")
    assert "of the JavaScript threads' time" in cli("profile", *OWN_CAMPAIGN, *ONCE, *what, "--out", "run").out
    table = select(zkprof.load("run"), scope="region")
    msm = only(table, metric="kernel_share", kernel="msm_g1")
    assert msm.value > 0.08 and msm.source.startswith("node --cpu-prof") and "JavaScript threads alone" in msm.note
    assert share(table, "function_share", detail="f1m_mul") > 0.05


def test_without_perf_a_native_command_gets_the_cause_and_the_cure(cli, forbidden_perf):
    cli("measure", *ONCE, "--out", "run", "--", shutil.which("true"))
    row = only(zkprof.load("run"), metric="kernel_share")
    assert row.basis == "unavailable" and re.search("started no node.*(PERFMON|perf_event_paranoid)", row.note)


@pytest.fixture(scope="module")
def proof(real_perf, own_cache, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hotspots") / "run"
    what = ("--circuit", "squaring", "--sizes", 11, "--stages", "prove", "--scopes", "process,steady")
    ended = zkprof_process("profile", *OWN_CAMPAIGN, *ONCE, *what, "--out", folder)
    said = ended.communicate()[1]
    assert ended.returncode == 0, said
    return folder


@pytest.mark.xdist_group("hotspots")
def test_each_scope_of_a_proof_has_its_own_kernels(proof):
    table = zkprof.load(proof)
    assert not table.duplicated(IDENTITY_COLUMNS).any()
    shares = select(table, metric="kernel_share").pivot(index="kernel", columns="scope", values="value")
    assert list(shares.sum()) == pytest.approx([1, 1, 1])
    assert shares.process.runtime_startup > 0.1 and max(shares.loc["runtime_startup", ["region", "steady"]]) < 0.02
    assert min(shares.steady[["msm_g1", "msm_g2"]]) > 0.08 and not shares.steady.pairing
    assert shares.steady.ntt > 0 and shares.loc["ntt", ["region", "steady"]].mean() > 0.02  # Each has few samples.
    samples = {scope: share(table, "samples", scope=scope) for scope in shares}
    assert samples["steady"] < 1.3 * samples["region"] < samples["process"]
    for stored in proof.glob("jobs/hotspots-*/*"):
        assert not re.search(r"(?<![\w.…/@-])/\w+/\w", stored.read_text()), stored.name


@pytest.mark.xdist_group("hotspots")
def test_folded_stacks_count_each_sample_once(cli, proof):
    counts = {}
    for line in cli("export", proof, proof, "--format", "folded").out.splitlines():
        execution, part, count = re.fullmatch(r"([^;]+);([^;]+).* (\d+)", line).groups()
        scopes = ["steady"] if execution.endswith("steady") else ["process", *["region"] * (part == "region")]
        counts |= {scope: counts.get(scope, 0) + int(count) for scope in scopes}
    assert counts == dict(select(zkprof.load(proof), metric="samples")[["scope", "value"]].values)


@pytest.mark.xdist_group("hotspots")
def test_the_report_shows_kernels_threads_and_functions(proof):
    shares = select(zkprof.load(proof), metric="kernel_share", scope="region").set_index("kernel").value
    with opened(proof / "index.html") as page:
        page.evaluate("location.hash = '#kernels?scope=region+(no+start-up)'")
        lead = page.locator("#kernels .lead .findings").inner_text()
        assert f"{shares['msm_g1']:.0%}" in lead and "MSM in G1" in lead
        assert "four G1 MSMs of 2,050 (A and B1), 2,047 (C) and 4,096 (H) terms" in lead
        assert "six NTTs of 4,096" in lead
        assert (
            "worker" in exhibit(page, "kernels", "One stage by thread and by kernel").locator(".chart").text_content()
        )
        assert "f1m_mul" in exhibit(page, "kernels", "Flame graph and top functions").locator(".chart").text_content()
        assert every_chart_is_drawn(page) >= 4  # Offload has a fifth, unless the timeline was disturbed.


@pytest.mark.parametrize(
    ("curve", "size"),
    [
        pytest.param("bls12381", 11, marks=pytest.mark.slow),
        *(pytest.param(curve, 14, marks=pytest.mark.soak) for curve in ("bn128", "bls12381")),
    ],
)
def test_setup_and_proving_are_named_and_classified(cli, real_perf, curve, size):
    what = ("--curve", curve, "--sizes", size, "--stages", "setup,prove", "--scopes", "process")
    cli("profile", *OWN_CAMPAIGN, *ONCE, *what, "--out", "run")
    table = zkprof.load("run")
    named, other = select(table, metric="named_share"), select(table, metric="kernel_share", kernel="other")
    assert len(named) == len(other) == 4  # two stages, each as a process and as a region
    assert named.value.min() >= 0.98 and other.value.max() <= 0.05
