"""A core as data: widths, buffers, ports and instruction timings, from profiles/cores/."""

from functools import cache
from typing import Annotated, Literal

from pydantic import Field

from zkprof.cpus import Pipeline, core_names, core_tables
from zkprof.datafiles import Record, validate
from zkprof.errors import choose
from zkprof.locations import PROFILES
from zkprof.model.core.overrides import OVERRIDES, current_values, overridden

_FOLDER = PROFILES / "cores"
_Size = Annotated[int, Field(ge=1, le=4096)]
_Entries = Annotated[int, Field(ge=1, le=2**20)]
_Cycles = Annotated[int, Field(ge=0, le=1000)]


class Parameters(Record):
    """native/core.h has the same names."""

    width: _Size  # of rename, in fused micro-ops
    retire_width: _Size
    window: _Size  # the reorder buffer
    load_buffer: _Size
    store_buffer: _Size
    integer_registers: _Size  # free for renaming
    vector_registers: _Size
    flag_registers: _Size | None = None  # where the flags have a file of their own
    dispatch_cycles: _Cycles
    binds_ports: bool  # at rename, within a scheduler; else at issue
    binds_two_shortest: bool = False  # of the ports' queues, as Skylake does; else all that are short
    binds_in_pairs: bool = False  # Two neighbouring slots choose alike between two ports.
    binds_by_slot: bool = False  # Among more ports, the nth slot takes the nth shortest queue; else they take turns.
    keeps_pairs: bool = False  # An instruction of two slots is renamed within one cycle.
    unlaminates: bool
    synchronises_stack: bool = False  # with a micro-op, before the stack pointer is used after a push or a pop
    move_eliminations: Annotated[int, Field(ge=0, le=8)] = 0  # registers that moves can share at once; 0 for any number
    vector_results_conflict: bool = True  # A port delivers one a cycle, whatever their latencies, as for integers.

    decode_width: _Size
    decode_bytes: _Size
    has_one_complex_decoder: bool
    decode_switch_cycles: _Cycles
    microcode_cycles: _Cycles
    sse_transition_cycles: _Cycles = 0  # to save the vectors' upper halves for SSE, and later to restore them
    uop_cache: Annotated[int, Field(ge=0, le=2**16)]  # micro-ops
    uop_cache_ways: _Size
    uop_cache_line: _Size  # micro-ops
    uop_cache_region: _Size  # bytes of code, within which a line lies
    uop_lines_span: bool = False  # A line only begins there, and may run on into the next region.
    uop_cache_width: Annotated[int, Field(ge=0, le=4096)]
    uop_queue: _Size
    fetch_queue: _Size  # lines or taken branches by which prediction runs ahead
    taken_branches: _Size  # in a cycle
    call_bubbles: _Cycles = 0  # in which nothing is predicted, after a call or a return
    target_bubbles: _Cycles = 0  # likewise, after an indirect branch that has had several targets
    mispredict_cycles: _Cycles
    recovery_cycles: _Cycles  # of those, that the hardware's counters give to bad speculation
    fetch_miss_cycles: _Cycles = 0  # that a miss of code takes beyond one of data
    fetch_line_cycles: _Cycles = (
        4  # between two lines of code from L2; measured on Golden Cove, 5 if they run straight on
    )
    btb_cycles: tuple[_Cycles, _Cycles, _Cycles]  # for its second level, its third, and a branch that it lacks

    l1d_cycles: _Cycles
    vector_load_cycles: _Cycles
    indexed_load_cycles: _Cycles  # more, with an index register
    scaled_load_cycles: _Cycles = 0  # more again, with one that is multiplied
    second_tlb_cycles: _Cycles
    page_walkers: Annotated[int, Field(ge=1, le=256)] = 2
    forward_cycles: _Cycles
    vector_forward_cycles: _Cycles
    failed_forward_cycles: _Cycles
    repeated_update_cycles: _Cycles = 0  # more than `forward_cycles`, between two changes of a word in place
    pending_loads: _Cycles = 0  # that do not have their data yet; 0 for as many as the load buffer holds
    store_queue_ports: _Cycles = 0  # for stores and forwarded loads together; 0 for any number
    woken_loads: _Size = 4  # that can wait for one store's data, and take it as soon as it comes
    replayed_load_cycles: _Cycles = 0  # more, for the others
    renames_memory: bool
    renames_updates: bool = False  # also the load of an instruction that changes memory in place
    renames_indexed: bool = True  # also where the store's or the load's address has an index
    tracks_frames: bool = True  # A stack frame's loads are renamed by their operands, without prediction.
    tracks_operands: bool = False  # So are any others, while the address's registers keep their values.
    renamed_stores: _Size = 16  # The latest so many can be renamed. This default and the next were measured on Zen 3.
    # With 0, any number, and then `renamed_stores` counts only the stores that it expects a load to read.
    renamed_loads: Annotated[int, Field(ge=0, le=256)] = 24  # that its predictor holds
    miss_buffers: Annotated[int, Field(ge=1, le=256)]
    store_commits: _Size  # in a cycle
    store_commit_bytes: _Size = 64  # the aligned block that those must share
    commits_any_blocks: bool = False  # They need not, and only one that crosses a block takes longer.
    string_bytes: _Size  # that a `rep` moves in a cycle
    string_cycles: _Cycles  # before its first byte


class Timing(Record):
    """Of one class of instructions, without their loads and stores."""

    uops: tuple[str, ...] = Field(default=(), max_length=8)  # each one's group of ports; none if rename handles it
    latency: _Cycles = 1
    high_latency: _Cycles = 0  # of a wide product's upper half
    flag_latency: _Cycles = 0  # where the flags come later than the result
    bypass_cycles: _Cycles = 0  # more, for its result to reach an instruction of a class without any
    high_port: str | None = None  # whose result bus that half takes, without a micro-op of its own
    slots: _Size | None = None  # in the fused domain; by default one for each micro-op
    lost_slots: _Cycles = 0  # in which nothing else is renamed beside it, as microcode takes whole cycles on Zen
    occupancy: Annotated[int, Field(ge=1, le=1000)] = 1
    fuses: bool = False  # with a conditional branch after it
    absorbs_copy: bool = False  # It fuses with a move before it, of the same size and into its own destination.
    renames_load: bool = False  # Memory renaming serves its operand too, as it does a plain load.


class Scheduler(Record):
    ports: tuple[str, ...]
    size: _Size
    is_balanced: bool = False  # A micro-op goes to the emptiest of such schedulers, and to the others in turn.


class Prediction(Record):
    """What the tracer simulates of the branch predictors."""

    btb: tuple[_Entries, ...] = Field(min_length=1, max_length=3)  # each level's entries
    btb_reach: Annotated[int, Field(ge=0, lt=2**31)] = 0  # bytes, beyond which a target takes two outer entries
    predictor_entries: _Entries  # of the direction predictor's tagged tables, in all
    history: _Size  # in taken branches
    return_stack: _Size


class Tlb(Record):
    entries: _Size  # for pages of 4 KiB
    ways: _Size


class Tlbs(Record):
    """The first levels. The last level for data is in the CPU's profile."""

    data: Tlb
    instructions: Tlb
    second_instructions: Tlb | None = None  # where code does not share that last level


class CoreDescription(Record):
    format: Literal[1]
    name: str
    parameters: Parameters
    prediction: Prediction
    tlbs: Tlbs
    schedulers: dict[str, Scheduler]  # A port's place in them is its number, the most specialised first.
    groups: dict[str, tuple[str, ...]]  # of ports
    timings: dict[str, Timing]  # by class. A class with `_256` or `_512` after it falls back on the narrower one.

    @property
    def ports(self) -> list[str]:
        return [port for scheduler in self.schedulers.values() for port in scheduler.ports]


@cache
def find_core(name: str) -> CoreDescription:
    name = choose("core", name, core_names())
    return validate(CoreDescription, core_tables(name), _FOLDER / f"{name}.toml")


@cache
def _changed_core(name: str, overrides: tuple[tuple[str, float], ...]) -> CoreDescription:
    content = overridden(find_core(name).model_dump(mode="json"), dict(overrides))
    return validate(CoreDescription, content, "cores.pipeline")


def core_of(pipeline: Pipeline) -> CoreDescription:
    """The core that a CPU's profile names, with the profile's overrides. Raises BadInput for an impossible one."""
    given = ((key, getattr(pipeline, key)) for key in OVERRIDES)
    return _changed_core(pipeline.core, tuple((key, value) for key, value in given if value is not None))


def settings_of(core: CoreDescription) -> dict[str, int]:
    """For each override, the value that would leave this core as it is."""
    return current_values(core.model_dump(mode="json"))
