"""The structures and enumerations of native/core.h, under the same names."""

from enum import IntFlag, auto

import numpy as np

from zkprof.collectors.trace.windows import Level

MAX_PORTS, MAX_SCHEDULERS, MAX_UOPS = 32, 8, 8
CAUSES = (
    *("dependences", "multiplier", "carry_ports", "vector_ports", "memory_ports", "other_ports", "width", "decode"),
    *("instruction_fetch", "mispredictions", "caches", "dram", "tlb"),
)
SLOT_KINDS = (
    *("light_operations", "heavy_operations", "branch_mispredicts", "fetch_latency", "fetch_bandwidth"),
    *("memory_bound", "core_bound"),
)
PORT_BINDINGS = ("at_issue", "two_shortest", "all_short")


class Flag(IntFlag):
    LOADS = auto()
    STORES = auto()
    IS_CONDITIONAL = auto()
    IS_STRING = auto()
    IS_MOVE = auto()
    IS_INDEXED = auto()
    IS_SCALED = auto()
    IS_VECTOR = auto()
    IS_WIDEST = auto()
    MAY_UNLAMINATE = auto()
    HAS_LONG_IMMEDIATE = auto()
    CANNOT_FUSE = auto()
    IS_STACK = auto()
    NAMES_STACK_POINTER = auto()
    IS_IN_FRAME = auto()
    IS_COPY = auto()
    IS_FENCE = auto()
    IS_PREFETCH = auto()
    IS_CALL_OR_RETURN = auto()
    IS_INDIRECT = auto()
    WRITES_BY_SSE = auto()
    WRITES_BY_AVX = auto()
    WRITES_UPPER = auto()
    CLEARS_UPPER = auto()
    IS_QUADWORD = auto()


def _structure(**fields: object) -> np.dtype[np.void]:
    return np.dtype(list(fields.items()), align=True)  # type: ignore[arg-type, unused-ignore]


def _words(names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), "u4")


TIMING = _structure(
    uops=("u4", MAX_UOPS),
    **_words("high_port uop_count slots lost_slots latency high_latency flag_latency bypass_cycles occupancy"),
    **_words("fuses absorbs_copy renames_load contention"),
)
CORE = _structure(
    **_words("width retire_width window load_buffer store_buffer"),
    registers=("u4", 3),
    **_words("dispatch_cycles port_binding binds_in_pairs binds_by_slot"),
    **_words("keeps_pairs unlaminates synchronises_stack move_eliminations vector_results_conflict"),
    scheduler_of=("u4", MAX_PORTS),
    scheduler_size=("u4", MAX_SCHEDULERS),
    scheduler_ports=("u4", MAX_SCHEDULERS),
    alu_ports="u4",
    balanced_ports="u4",
    taken_branch_ports="u4",
    load_ports=("u4", 3),
    store_address_ports="u4",
    store_data_ports=("u4", 3),
    executed_move=(TIMING, 2),
    **_words("decode_width decode_bytes has_one_complex_decoder decode_switch_cycles microcode_cycles"),
    sse_transition_cycles="u4",
    **_words("uop_cache_sets uop_cache_ways uop_cache_line uop_cache_region uop_cache_width uop_lines_span"),
    **_words("uop_queue fetch_queue taken_branches call_bubbles target_bubbles mispredict_cycles recovery_cycles"),
    **_words("fetch_miss_cycles fetch_line_cycles"),
    btb_cycles=("u4", len(Level)),
    load_cycles=("u4", len(Level)),
    **_words("vector_load_cycles indexed_load_cycles scaled_load_cycles"),
    tlb_cycles=("u4", len(Level)),
    **_words("page_walkers forward_cycles vector_forward_cycles failed_forward_cycles repeated_update_cycles"),
    **_words("pending_loads store_queue_ports woken_loads replayed_load_cycles"),
    **_words("renames_memory renames_updates renames_indexed tracks_frames tracks_operands"),
    **_words("renamed_stores renamed_loads"),
    **_words("miss_buffers store_commits store_commit_bytes commits_any_blocks string_bytes string_cycles"),
    line_cycles=("f4", len(Level)),
    page_entry_loads="f4",
)
INSTRUCTION = _structure(
    address="u8",
    sources="u8",
    address_sources="u8",
    destinations="u8",
    high_destination="u8",
    timing="u4",
    flags="u4",
    length="u1",
    access_bytes="u1",
)
STREAM = _structure(code="u8", stream="u8", loads="u8", stores="u8", events="u8", event_count="u8")
PLACES = _structure(**_words("first replayed counted end"))
COUNTS = _structure(
    cycles="u8",
    slots=("u8", len(SLOT_KINDS)),
    path=("u8", len(CAUSES)),  # the cycles of the critical path
    port_cycles=("u8", MAX_PORTS),
    late_prefetches=("u8", len(Level)),  # by the level that they came from
)
