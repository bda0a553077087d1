"""A sampled trace beside a full one, for provers that use memory in other ways than snarkjs."""

import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from campaigns import run_campaign
from target import Target
from tracing import MOST_ERRORS

import zkprof
from zkprof.cpus import find_profile

_WORK = (
    {"prover": "gnark-groth16", "circuit": "squaring", "curve": "bn128", "sizes": [16]},
    {"prover": "arkworks", "circuit": "squaring", "curve": "bn128", "sizes": [14]},
    {"prover": "plonky3", "circuit": "poseidon2", "curve": "koalabear", "sizes": [13]},
    {"prover": "plonky3", "circuit": "keccak", "curve": "koalabear", "sizes": [11]},
)
_HOW = {"collect": "trace", "stages": "prove", "scopes": "region", "threads": [2], "simulate": "i7"}
_LIMITS = {metric: MOST_ERRORS[metric] for metric in ("cycles", "dram_bytes", "l2_mpki", "llc_mpki")}


def _figures(work: Mapping[str, object], mode: str) -> dict[tuple[str, str], float]:
    """By metric and CPU."""
    with tempfile.TemporaryDirectory() as folder:
        run_campaign(Path(folder), {**work, **_HOW, "trace": mode}, find_profile("i9"))
        table = zkprof.load(folder)
    rows = table[table.metric.isin(_LIMITS) & (table.scope == "region") & (table.kernel == "") & (table.detail == "")]
    cores = (rows.cpu + " " + rows.core_type).str.strip()
    return dict(zip(zip(rows.metric, cores, strict=True), rows.value, strict=True))


def run() -> Iterator[Target]:
    for work in _WORK:
        full, sampled = (_figures(work, mode) for mode in ("full", "sampled"))
        for metric, limit in _LIMITS.items():
            errors = {key[1]: sampled[key] / full[key] - 1 for key in full if key[0] == metric}
            name = f"sampled {metric} of {work['prover']} on {work['circuit']}, off the full trace's"
            detail = ", ".join(f"{error:+.1%} on the {cpu}" for cpu, error in errors.items())
            yield Target(name, max(map(abs, errors.values())), limit, detail)
