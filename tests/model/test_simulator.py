"""Loops whose cycles follow from a core's description."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from pytest import approx
from support.streams import loop
from support.tracing import needs_x86

from zkprof.collectors.trace.windows import EventKind, Level
from zkprof.model.core.description import find_core
from zkprof.model.core.simulator import MemoryTiming, Replay
from zkprof.model.core.structures import CAUSES, SLOT_KINDS

pytestmark = needs_x86
MEMORY = MemoryTiming(load_cycles=(14, 50, 300), line_cycles=(2, 4, 8), page_walk_cycles=40)
REGISTERS = ("r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15")


@dataclass
class Outcome:
    cycles: float  # of a round
    cause: str
    slots: dict
    ports: dict
    late_prefetches: int


def run(text, core="skylake", rounds=400, changed=None, memory=MEMORY, **stream):
    core = find_core(core)
    core = core.model_copy(update={"parameters": core.parameters.model_copy(update=changed)})
    (counts,) = Replay(loop(text, rounds, **stream)).on(core, memory)
    assert counts["slots"].sum() == core.parameters.width * counts["cycles"]
    assert counts["path"].sum() == counts["cycles"]
    return Outcome(
        counts["cycles"] / (rounds // 2),
        CAUSES[counts["path"].argmax()],
        dict(zip(SLOT_KINDS, counts["slots"] / counts["slots"].sum(), strict=True)),
        dict(zip(core.ports, counts["port_cycles"] / counts["cycles"], strict=False)),
        counts["late_prefetches"].sum(),
    )


def each(text):
    return ";".join(text.format(register) for register in REGISTERS)


def one_word(*_):
    return 4096


def new_line(round_, _):
    return 2**30 + 64 * round_


def on_first(*events):
    return lambda _, place: () if place else events


@pytest.mark.parametrize(
    ("core", "text", "cycles", "cause"),
    [
        ("skylake", "imul rax, rax; add rax, 1", 4, "dependences"),
        ("skylake", "mulx rdx, rax, rcx", 4, "dependences"),
        ("skylake", "mulx rax, rdx, rcx", 3, "dependences"),
        ("skylake", "mov rax, [rax]", 4, "dependences"),
        ("skylake", "vpmuludq ymm0, ymm0, ymm0; vzeroupper; vpmuludq ymm1, ymm1, ymm1", 5, "dependences"),
        ("skylake", each("adc {}, rcx"), 8, "dependences"),
        ("zen3", ";".join(["adcx r8, rcx; adox r9, rcx"] * 4), 4, "dependences"),
        ("skylake", each("imul {}, rcx, 3"), 8, "multiplier"),
        ("gracemont", each("imul {}, rcx, 3"), 4, "multiplier"),
        ("golden-cove", each("xor eax, eax; adc {}, rcx"), 4, "carry_ports"),
        ("skylake", "vpshufb ymm0, ymm1, ymm1;" * 8, 8, "vector_ports"),
        ("skylake", each("mov {}, [rdi]"), 4, "memory_ports"),
        ("skylake", each("mov [rdi], {}"), 8, "memory_ports"),
        ("skylake", each("shl {}, 3"), 4, "other_ports"),
        ("skylake", "nop;" * 12, 3, "width"),
        ("zen3", "nop;" * 12, 2, "width"),
        ("zen3", "shrd r8, rcx, 3;" + "nop;" * 15, 4, "width"),
        ("zen3", "mov rbx, rax; imul rax, rbx", 3, "dependences"),
        ("sunny-cove", "mov rbx, rax; imul rax, rbx", 4, "dependences"),
        ("zen3", "mov eax, eax; imul rax, rax", 3, "dependences"),
        ("skylake", "mov eax, eax; imul rax, rax", 4, "dependences"),
        ("skylake", "xor eax, eax; imul rax, rax; imul rax, rax", 2, "multiplier"),
        ("zen5", "vpaddq zmm0, zmm0, zmm1", 2, "dependences"),
        ("zen5", "vpcmpuq k1, zmm0, zmm1, 1; vpsubq zmm0{k1}, zmm0, zmm1", 9, "dependences"),
        ("zen5", "vmovdqa64 zmm0{k1}, zmm1", 2, "dependences"),
        ("golden-cove-server", "vmovdqa64 zmm0{k1}, zmm1; vpaddq zmm0, zmm0, zmm0", 2, "dependences"),
        ("golden-cove", "add rax, 1; imul rax, rax", 3, "dependences"),
        ("golden-cove", "test rax, 1; cmove rax, rcx", 3, "dependences"),
        ("golden-cove", "cmp rax, 1; cmove rax, rcx", 2, "dependences"),
        ("golden-cove", "and rax, rcx; xor rax, rcx", 2, "dependences"),
        ("golden-cove", "mulx r8, r9, rcx;" + "nop;" * 9, 2, "width"),  # 11 slots, of which a pair would straddle
        ("golden-cove", "vpmadd52luq ymm0, ymm0, ymm0", 4, "dependences"),
        ("golden-cove", "vpmadd52luq ymm0, ymm0, ymm0; vpaddq ymm0, ymm0, ymm0", 4 + 1 + 1, "dependences"),
        ("golden-cove-server", "vpmadd52luq zmm0, zmm0, zmm0; vpaddq zmm0, zmm0, zmm0", 4 + 2 + 1, "dependences"),
        ("golden-cove-server", "vpmuludq zmm0, zmm0, zmm0; vpaddq zmm0, zmm0, zmm0", 5 + 1 + 1, "dependences"),
    ],
)
def test_a_loop_takes_what_its_bottleneck_allows(core, text, cycles, cause):
    outcome = run(text, core, rounds=1200)
    assert (outcome.cycles, outcome.cause) == (approx(cycles, rel=0.02), cause)


@pytest.mark.parametrize("core", ["skylake", "sunny-cove", "golden-cove", "gracemont", "zen3", "zen5"])
@pytest.mark.parametrize("beside", ["sub rdx, 1", "test rdx, rdx", "lea rbx, [rcx+rdx]; or r8, r9", "mov r8, [rsi]"])
def test_work_that_slips_through_a_full_scheduler_is_not_what_bounds_the_loop(core, beside):
    assert run(f"imul rax, rax; {beside}", core, rounds=2000).cause == "dependences"


def test_a_port_that_bounds_a_loop_is_always_busy():
    outcome = run(each("imul {}, rcx, 3"))
    assert outcome.ports["p1"] == approx(1, abs=0.01)
    assert (outcome.slots["light_operations"], outcome.slots["core_bound"]) == approx((0.25, 0.75), abs=0.01)


def test_a_comparison_fuses_with_its_branch_unless_it_has_both_memory_and_an_immediate():
    assert run("cmp rax, 1; je 1f; 1:" + "nop;" * 15).cycles == approx(4, rel=0.01)
    assert run("cmp qword ptr [rdi], 1; je 1f; 1:" + "nop;" * 15).cycles == approx(4.25, rel=0.01)


@pytest.mark.parametrize(
    ("core", "pair", "slots"),
    [
        ("zen5", "mov rax, rcx; add rax, rdx", 1),
        ("zen5", "mov eax, ecx; and eax, 5", 1),
        ("zen5", "mov eax, ecx; add rax, rdx", 2),
        ("zen5", "mov rax, rcx; add rax, [rdi]", 2),
        ("zen5", "mov rax, rcx; add rbx, rax", 2),
        ("zen5", "mov rax, rcx; imul rax, rdx", 2),
        ("zen3", "mov rax, rcx; add rax, rdx", 2),
    ],
)
def test_a_move_fuses_with_a_simple_operation_on_its_copy(core, pair, slots):
    narrow = {"width": 2}
    assert run(f"{pair}; nop; nop", core, changed=narrow).cycles == approx((slots + 2) / 2, rel=0.02)


@pytest.mark.parametrize(("core", "cycles"), [("zen3", 8), ("zen5", 4)])
def test_zen_5_commits_two_stores_to_different_lines_at_once(core, cycles):
    outcome = run(each("mov [rdi], {}"), core, address=lambda _, place: 4096 + 64 * place)
    assert outcome.cycles == approx(cycles, rel=0.02)


@pytest.mark.parametrize(
    ("load", "cycles"),
    [("mov rax, [rdi + rbx]", 3), ("mov rax, [rsi + rbx]", 7 + 3), ("lea rdi, [rsi]; mov rax, [rdi + rbx]", 7 + 3)],
)
def test_zen_5_renames_any_number_of_loads_that_repeat_their_stores_operands(load, cycles):
    text = f"mov [rdi + rbx], rax; {load}; imul rax, rax;" * 40
    assert run(text, "zen5", 40, address=one_word).cycles / 40 == approx(cycles, rel=0.02)


@pytest.mark.parametrize("additions", [4, 8, 12])
def test_a_wide_product_takes_a_cycle_from_a_port_that_steering_does_not_spare(additions):
    cycles = run("mulx r8, rax, rcx;" + "lea r9, [rcx + 1];" * additions, "zen3").cycles
    assert cycles == approx((additions + 1) / 4 + 1, rel=0.05)


@pytest.mark.parametrize(
    ("core", "text", "cycles"),
    [
        ("skylake", "mov [rdi], rax; mov rax, [rdi]; imul rax, rax", 4 + 3),
        ("skylake", "mov [rdi], eax; mov rax, [rdi]; imul rax, rax", 17 + 3),
        ("zen3", "mov [rdi], ecx; mov rax, [rdi]", 18),  # Each store must retire behind the load before it.
        ("zen3", "mov [rsp], rax; mov rax, [rsp]; imul rax, rax", 3),
        ("zen3", "mov [rdi], rax; mov rax, [rsi]; imul rax, rax", 3),
        ("zen3", "mov [rsp], rax; imul rax, [rsp]", 6 + 3),
        ("zen3", "vmovdqu [rdi], ymm0; vmovdqu ymm0, [rdi]", 10),
        ("zen3", "add [rdi], rax", 1),
        ("zen5", "mov [rsp], rax; imul rax, [rsp]", 3),
        ("golden-cove", "add [rdi], rax", 6 + 1),
        ("golden-cove", "mov [rdi], rax; imul rax, [rsi]", 3),
        ("golden-cove", "mov [rdi], rax; mov eax, 1; adc rax, [rdi]; imul rax, rax", 5 + 1 + 3),
        ("golden-cove", "mov [rdi], rax; mulx rcx, rax, [rdi]", 5 + 3),
        ("golden-cove", "mov [rdi + rbx], rax; mov rax, [rdi]; imul rax, rax", 5 + 3),
        ("golden-cove", "mov [rdi], rax; mov rax, [rdi + rbx]; imul rax, rax", 5 + 3),
        ("golden-cove", "mov [rsp], rax; mov rsp, rbp; mov rax, [rsp]; imul rax, rax", 3),
        ("zen3", "push rbp; mov rbp, rsp; leave", 2),
        ("zen3", "mov [rdi], rcx; cmp rax, [rdi]; cmp rbx, [rdi]; cmp rdx, [rdi]", 2),  # Its queue has two ports.
    ],
)
def test_a_load_waits_for_the_store_that_it_reads(core, text, cycles):
    assert run(text, core, address=one_word).cycles == approx(cycles, rel=0.02)


@pytest.mark.parametrize(
    ("text", "cycles"),
    [
        ("add r8, r9;" * 2 + "imul r10, rcx, 3;", 2.34),
        ("add r8, r9;" * 2 + "mulx r10, r11, rcx;", 2.46),
        ("add r8, r9;" * 4 + "mulx r10, r11, rcx;" * 2, 4.97),
        ("adc r8, r9;" * 2 + "mulx r10, r11, rcx;" * 2, 2),  # Its ports deliver no product.
    ],
)
def test_products_delay_an_older_chain_that_shares_their_result_buses(text, cycles):
    """The cycles are a Golden Cove's."""
    assert run(text, "golden-cove", rounds=1200).cycles == approx(cycles, rel=0.05)


def test_neighbouring_slots_choose_alike_between_two_ports():
    def waits(binds_in_pairs):
        # The two shifts fill the first slots of a cycle, with both queues empty. The product waits for the second.
        text = "shlx r8, rax, rcx; shlx rax, rax, rcx; imul rax, rax; test rax, rax; je 1f; 1:"
        events = {"events": lambda _, place: [(EventKind.MISPREDICTION, 0, 1)] * (place == 4)}
        return run(text, "golden-cove", changed={"binds_in_pairs": binds_in_pairs}, **events).cycles

    assert waits(True) - waits(False) == approx(1, abs=0.05)


def test_each_slot_has_its_own_choice_among_more_ports():
    def waits(binds_by_slot):
        # The first and the sixth slot take the same one of five ports.
        text = "lea r8, [rax + rcx];" + "nop;" * 4 + "lea rax, [rax + rcx]; imul rax, rax; cmp rax, rcx; je 1f; 1:"
        events = {"events": lambda _, place: [(EventKind.MISPREDICTION, 0, 1)] * (place == 8)}
        return run(text, "golden-cove", changed={"binds_by_slot": binds_by_slot}, **events).cycles

    assert waits(True) - waits(False) == approx(1, abs=0.05)


def test_the_result_of_several_uops_waits_for_all_of_them():
    # Of the two shifts in `shld`, one finds its port taken by the older shift.
    assert run("shlx r8, rax, rcx; shld rax, rcx, 1;" + "imul rax, rax;" * 2, "zen3").cycles == approx(1 + 2 + 6)


def test_golden_cove_renames_any_number_of_loads():
    text = "mov [rdi], rax; mov rax, [rdi]; imul rax, rax;" * 100
    assert run(text, "golden-cove", 20, address=one_word).cycles / 100 == approx(3, rel=0.02)


@pytest.mark.parametrize(("others", "read", "cycles"), [(15, True, 48), (31, True, 48 + 5), (40, False, 48)])
def test_golden_cove_keeps_the_registers_of_the_latest_stores_that_loads_read(others, read, cycles):
    def address(_, place):
        return 4096 + 8 * ((place - 16) % (1 + others))

    stores, loads = "mov [rdi], rcx;" * others, "mov rbx, [rdi];" * others * read
    text = "imul rax, rax;" * 16 + f"mov [rdi], rax; {stores} mov rax, [rdi]; {loads}"
    assert run(text, "golden-cove", 100, address=address).cycles == approx(cycles, abs=0.3)


def test_a_load_whose_store_keeps_changing_is_not_renamed():
    def address(round_, place):
        return 4096 + 8 * (round_ % 2 if place == 2 else place)

    text = "mov [rdi], rax; mov [rdi + 8], rax; mov rax, [rsi]; imul rax, rax"
    assert run(text, "golden-cove", address=address).cycles == approx(5 + 3, rel=0.02)


def test_a_store_wakes_only_four_loads_at_once():
    def cycles(others):
        text = "imul rax, rax;" * 5 + "mov [rdi], rax;" + "cmp rbx, [rdi];" * others + "mov eax, 1; imul rax, [rdi]"
        return run(text, "zen3", address=one_word).cycles

    assert cycles(1) == approx(18 + 6, abs=0.1)
    assert cycles(3) <= cycles(1) + 1.1 and cycles(4) >= cycles(3) + 5


def test_loads_that_cannot_be_renamed_push_out_those_that_can():
    def cycles(others):
        text = "imul rax, rax;" * 12 + "mov [rdi], rax; mov rax, [rdi];" + "cmp rbx, [rdi];" * others
        return run(text, "zen3", address=one_word).cycles

    assert cycles(26) - cycles(22) >= 5


def test_zen_holds_only_44_loads_that_lack_their_data():
    def cycles(loads):
        return run("vpxor xmm0, xmm0, xmm0;" + chain + waiting * loads, "zen3").cycles

    chain, waiting = "vmulpd xmm0, xmm0, xmm0;" * 20 + "vmovq rdx, xmm0;", "mov r8, [rdi + rdx];"
    assert cycles(40) < 60 < cycles(48)


@pytest.mark.parametrize(("core", "cycles"), [("zen3", 4), ("golden-cove", 4.5)])
def test_a_packed_montgomery_product_takes_what_it_does_on_the_real_core(core, cycles):
    products = ";".join(
        f"vpmuludq ymm{to}, ymm{of}, ymm15" for to, of in ((3, 0), (4, 2), (5, 3), (6, 4), (5, 5), (6, 6))
    )
    rest = "vpsubd ymm3, ymm3, ymm5; vpsubd ymm4, ymm4, ymm6; vmovshdup ymm3, ymm3; vpblendd ymm3, ymm3, ymm4, 170"
    text = f"vmovshdup ymm2, ymm0; {products}; {rest}; vpaddd ymm4, ymm3, ymm15; vpminud ymm7, ymm3, ymm4"
    assert run(text, core).cycles == approx(cycles, rel=0.15)


def test_a_store_is_not_hidden_by_one_to_the_next_four_bytes():
    text = "mov [rdi], eax; mov [rdi + 4], ecx; mov eax, [rdi]; imul eax, eax"
    assert run(text, address=lambda _, place: 4096 + 4 * (place == 1)).cycles == approx(4 + 3, rel=0.02)


def test_only_so_many_loads_are_renamed_outside_a_stack_frame():
    def cycles(base):
        return (
            run(f"mov [{base}], rax; mov rax, [{base}]; imul rax, rax;" * 40, "zen3", 40, address=one_word).cycles / 40
        )

    assert (cycles("rsp"), cycles("rdi")) == approx((3, 9), rel=0.02)


def test_leaving_a_frame_ends_the_renaming_of_its_stores():
    text = "push rbp; mov rbx, rsp; {}; pop rbp; imul rbp, rbp"
    kept, left = (run(text.format(each), "zen3", address=one_word).cycles for each in ("nop", "mov rsp, rbx"))
    assert (kept, left) == approx((3, 6 + 3), rel=0.02)


def test_zen_predicts_nothing_for_a_cycle_after_a_call_or_a_return():
    branches = loop("call 1f; ud2; 1: ret; ud2")
    branches.stream[:] = np.resize([0, 2], len(branches.stream))
    (counts,) = Replay(branches).on(find_core("zen3"), MEMORY)
    assert counts["cycles"] / (len(branches.stream) / 2) == approx(2, rel=0.01)


def test_an_unknown_jump_waits_for_the_decoders_and_for_its_code():
    def cycles(*events):
        branches = loop("1: jmp 2f; ud2; 2: jmp 1b; ud2", events=lambda *_: events)
        branches.stream[:] = np.resize([0, 2], len(branches.stream))
        return Replay(branches).on(find_core("zen3"), MEMORY)["cycles"][0] / (len(branches.stream) / 2)

    unknown = (EventKind.BTB_MISS, Level.MEMORY, 1)
    assert cycles(unknown) == approx(1 + 12, rel=0.01)
    assert cycles(unknown, (EventKind.FETCH_MISS, Level.L2, 1)) == approx(1 + 12 + 14 - 4 + 8, rel=0.01)


@pytest.mark.parametrize(("targets", "cycles"), [((2, 2), 1 + 1), ((2, 4), 1 + 1 + 3)])
def test_a_branch_with_several_targets_is_predicted_more_slowly(targets, cycles):
    branches = loop("1: jmp rax; ud2; jmp 1b; ud2; jmp 1b; ud2")
    branches.stream[:] = np.resize([0, targets[0], 0, targets[1]], len(branches.stream))
    (counts,) = Replay(branches).on(find_core("zen3"), MEMORY)
    assert counts["cycles"] / (len(branches.stream) / 4) == approx(cycles, rel=0.01)


@pytest.mark.parametrize(("products", "cause"), [(0, "mispredictions"), (8, "dependences")])
def test_a_misprediction_costs_from_when_its_branch_resolves(products, cause):
    text = "xor eax, eax;" + "imul rax, rax;" * products + "test rax, rax; je 1f; 1:"
    outcome = run(text, events=lambda _, place: [(EventKind.MISPREDICTION, 0, 1)] * (place == products + 2))
    assert outcome.cycles == approx(find_core("skylake").parameters.mispredict_cycles + 3 * products, abs=1)
    assert outcome.cause == cause
    assert outcome.slots["branch_mispredicts"] > 0.5


def test_dependent_misses_add_up_and_independent_ones_overlap_up_to_the_miss_buffers():
    stream = {"address": new_line, "events": on_first((EventKind.LOAD_MISS, Level.MEMORY, 1))}
    chained, apart = run("mov rax, [rax]", **stream), run("mov rax, [rdi]", **stream)
    assert (chained.cycles, chained.cause) == (approx(300, rel=0.01), "dram")
    assert (apart.cycles, apart.cause) == (approx(300 / 10, rel=0.02), "dram")
    assert apart.slots["memory_bound"] > 0.95


def test_misses_overlap_only_within_the_window():
    stream = {"address": new_line, "events": on_first((EventKind.LOAD_MISS, Level.MEMORY, 1))}
    assert run("mov rax, [rdi];" + "nop;" * 99, rounds=120, **stream).cycles == approx(300 / 3, rel=0.1)
    assert run("mov rax, [rdi];" + "nop;" * 239, rounds=40, **stream).cycles == approx(300, rel=0.05)


def test_stores_that_miss_fill_the_store_buffer():
    outcome = run("mov [rdi], rax", address=new_line, events=on_first((EventKind.STORE_MISS, Level.MEMORY, 1)))
    assert (outcome.cycles, outcome.cause) == (approx(300 / 10, rel=0.02), "dram")


def prefetched(text, lead):
    events = on_first((EventKind.LOAD_MISS, Level.L2, 1), (EventKind.PREFETCH, Level.MEMORY, lead))
    return run(text, rounds=800, address=new_line, events=events)


def test_a_late_prefetch_stalls_its_load_and_a_timely_one_does_not():
    late, timely = prefetched("mov rax, [rax]", lead=4), prefetched("mov rax, [rax]", lead=40)
    assert (late.cycles, late.cause) == (approx(300 / 5, rel=0.05), "dram")
    assert late.late_prefetches >= 400 / 5 - 1
    assert (timely.cycles, timely.cause, timely.late_prefetches) == (approx(14, rel=0.01), "caches", 0)


def test_prefetched_lines_come_no_faster_than_the_link_allows():
    assert prefetched("mov rax, [rdi]", lead=200).cycles == approx(8, rel=0.02)


def test_a_software_prefetch_holds_nothing_up():
    events = on_first((EventKind.LOAD_MISS, Level.MEMORY, 1))
    assert run("prefetcht0 [rdi];" + "nop;" * 239, rounds=40, address=new_line, events=events).cycles == approx(
        60, rel=0.01
    )


def test_page_walks_overlap_up_to_the_walkers():
    events = on_first((EventKind.DTLB_MISS, Level.MEMORY, 1))
    outcome = run("mov rax, [rdi]", address=lambda round_, _: 4096 * (round_ + 1), events=events)
    assert (outcome.cycles, outcome.cause) == (approx(40 / 2, rel=0.02), "tlb")


@pytest.mark.parametrize("entries", [1, 2.5])
def test_a_page_walk_waits_for_each_entry_that_has_left_the_caches(entries):
    def cycles(*events):
        events = on_first((EventKind.DTLB_MISS, Level.MEMORY, 1), *events)
        memory = replace(MEMORY, page_entry_loads=entries)
        return run("mov rax, [rax]", memory=memory, address=lambda round_, _: 4096 * (round_ + 1), events=events).cycles

    from_l2, from_dram = (
        run("mov rax, [rax]", address=new_line, events=on_first((EventKind.LOAD_MISS, level, 1))).cycles
        for level in (Level.L2, Level.MEMORY)
    )
    waited = cycles((EventKind.PAGE_ENTRY_MISS, Level.MEMORY, 1)) - cycles()
    assert waited == approx(entries * (from_dram - from_l2), rel=0.02)


@pytest.mark.parametrize(("count", "cycles", "cause"), [(512, 512 / 4, "width"), (2048, 2048 * 8 / 16, "decode")])
def test_code_that_outgrows_the_uop_cache_is_decoded_16_bytes_a_cycle(count, cycles, cause):
    outcome = run(f".rept {count}; .nops 8; .endr", rounds=6)
    assert (outcome.cycles, outcome.cause) == (approx(cycles, rel=0.02), cause)


def test_only_the_first_decoder_expands_an_instruction():
    def cycles(text):
        return run(text * 8, changed={"uop_cache": 0, "width": 8, "retire_width": 8, "decode_bytes": 64}).cycles / 8

    assert cycles("mov eax, ecx; mul rcx; nop; nop;") == approx(1, abs=0.15)
    assert cycles("leave; leave;") >= 2


def test_a_fetch_miss_after_a_misprediction_is_not_hidden():
    def cycles(*missed):
        return run("nop; je 1f; 1:", events=lambda _, place: [(EventKind.MISPREDICTION, 0, 1)] if place else missed)

    missing = cycles((EventKind.FETCH_MISS, Level.LLC, 1))
    assert missing.cycles - cycles().cycles == approx(50 - 4, abs=2)
    assert (missing.cause, max(missing.slots, key=missing.slots.get)) == ("instruction_fetch", "fetch_latency")


def test_a_string_moves_at_its_rate():
    own = find_core("skylake").parameters
    outcome = run("rep movsb", rounds=20, events=on_first((EventKind.STRING_BYTES, 0, 1000 * own.string_bytes)))
    assert outcome.cycles == approx(1000 + own.string_cycles, rel=0.01)


def test_the_share_of_instructions_without_a_timing_is_counted():
    assert Replay(loop("cpuid; add rax, 1; mov rax, [rdi]; nop")).untimed_share(find_core("skylake")) == 0.25


@pytest.mark.parametrize(
    ("text", "transitions"),
    [
        ("vpaddd ymm0, ymm0, ymm0; xorps xmm15, xmm15; paddd xmm1, xmm1", 1),
        ("vpaddd ymm0, ymm0, ymm0; paddd xmm15, xmm15; vpaddd xmm0, xmm0, xmm0; paddd xmm15, xmm15", 2),
        ("vpaddd ymm0, ymm0, ymm0; vzeroupper; paddd xmm15, xmm15", 0),
        ("vpaddd ymm0, ymm0, ymm0; movups [rsp], xmm15", 0),
        ("vpaddd zmm16, zmm16, zmm16; paddd xmm15, xmm15", 0),
        ("vpaddd xmm0, xmm0, xmm0; paddd xmm15, xmm15", 0),
    ],
)
def test_sse_after_avx_waits_for_microcode_on_golden_cove(text, transitions):
    assert run(text, "golden-cove").cycles == approx(395 * transitions, abs=5)
    assert run(text, "zen4").cycles < 5
