"""From an instruction's bytes to what any core needs to know of it: its registers, its memory operand and its class."""

import re
from functools import cache
from typing import Any

import iced_x86 as iced
import numpy as np
from iced_x86 import Mnemonic, OpAccess, OpKind, Register, RegisterExt, RflagsBits
from numpy.typing import NDArray

from zkprof.collectors.trace.windows import Windows
from zkprof.datafiles import read_toml
from zkprof.locations import PROFILES
from zkprof.model.core.structures import INSTRUCTION, Flag

OTHER = "other"  # the class of an instruction without a timing of its own
# The registers' bits: 16 of integers, 32 of vectors, 8 of masks, then these. The carry and overflow flags are renamed
# apart from the rest, which is what lets `adcx` and `adox` run two chains.
_CARRY, _OVERFLOW, _OTHER_FLAGS, _X87 = (1 << bit for bit in range(56, 60))
_REST = RflagsBits.SF | RflagsBits.ZF | RflagsBits.AF | RflagsBits.PF
_STACK_POINTER = 1 << (Register.RSP - Register.RAX)
_SSE_REGISTERS = 0xFFFF << 16
_READS = (OpAccess.READ, OpAccess.COND_READ, OpAccess.READ_WRITE, OpAccess.READ_COND_WRITE, OpAccess.COND_WRITE)
_WRITES = (OpAccess.WRITE, OpAccess.COND_WRITE, OpAccess.READ_WRITE, OpAccess.READ_COND_WRITE)
_IMMEDIATES = range(OpKind.IMMEDIATE8, OpKind.IMMEDIATE32TO64 + 1)
_MNEMONICS = {number: name.lower() for name, number in vars(Mnemonic).items() if isinstance(number, int)}
_MOVES = (
    "move",
    "extend",
    "sign_extend",
    "vector_move",
    "broadcast",
    "to_vector",
    "stack",
    "mask_move",
    "constant",
    "prefetch",
)
_FRAME_POINTERS = (Register.RSP, Register.RBP)
_WIDTHS = ("", "_256", "_512")
_SMALL_IMMEDIATE = 1024


@cache
def _patterns() -> dict[str, re.Pattern[str]]:
    classes = read_toml(PROFILES / "cores" / "instructions.toml")["classes"]
    return {name: re.compile(pattern) for name, pattern in classes.items()}


@cache
def class_names() -> list[str]:
    """An instruction's `timing` is its place here."""
    return [name + width for name in (OTHER, *_patterns()) for width in _WIDTHS]


@cache
def _class_of(mnemonic: int) -> str:
    if _MNEMONICS[mnemonic].startswith("prefetch"):  # A plain load, which needs no timing.
        return "prefetch"
    return next((name for name, pattern in _patterns().items() if pattern.fullmatch(_MNEMONICS[mnemonic])), OTHER)


@cache
def _bit(register: Any) -> int:
    full = RegisterExt.full_register(register)
    if RegisterExt.is_gpr(full):
        return 1 << (full - Register.RAX)
    if RegisterExt.is_zmm(full):
        return 1 << (16 + full - Register.ZMM0)
    if RegisterExt.is_k(full):
        return 1 << (48 + full - Register.K0)
    return _X87 if RegisterExt.is_st(full) or RegisterExt.is_mm(full) else 0


def _flag_bits(flags: int) -> int:
    kinds = ((RflagsBits.CF, _CARRY), (RflagsBits.OF, _OVERFLOW), (_REST, _OTHER_FLAGS))
    return sum(bit for kind, bit in kinds if flags & kind)


def _address_form(instruction: iced.Instruction) -> str:
    has_base = instruction.memory_base not in (Register.NONE, Register.RIP)
    has_index = instruction.memory_index != Register.NONE
    if has_base and has_index and instruction.memory_displacement:
        return "lea_three_parts"
    if has_index:
        return "lea_scaled" if instruction.memory_index_scale > 1 else "lea"
    is_small = -_SMALL_IMMEDIATE <= np.uint64(instruction.memory_displacement).astype(np.int64) < _SMALL_IMMEDIATE
    return "lea_small" if has_base and is_small and RegisterExt.size(instruction.op0_register) == 8 else "lea"


def _refined(name: str, instruction: iced.Instruction, kinds: list[Any], reads_registers: bool) -> str:
    """Tell apart the forms of one mnemonic that cores treat differently."""
    registers = [instruction.op_register(at) for at, kind in enumerate(kinds) if kind == OpKind.REGISTER]
    size = RegisterExt.size(registers[0]) if registers else iced.MemorySizeExt.size(instruction.memory_size)
    has_immediate = any(kind in _IMMEDIATES for kind in kinds)
    if instruction.has_lock_prefix or (name == "exchange" and OpKind.MEMORY in kinds):
        return "atomic"
    if len(registers) == len(kinds) > 1 and not reads_registers and size >= 4:
        return "zero"
    if name == "move" and (has_immediate or size < 4):
        return "constant" if has_immediate else "logic"
    if name in ("move", "extend") and len(registers) == 2 and _bit(registers[0]) == _bit(registers[1]):
        return "move_to_itself" if name == "move" else "sign_extend"
    if name == "vector_move" and instruction.op_mask != Register.NONE and OpKind.MEMORY not in kinds:
        return "vector_logic"  # a blend
    if name == "extend" and RegisterExt.size(registers[-1]) == 2:
        return "sign_extend"
    if name == "add" and size == 8 and registers and has_immediate:
        return "add_small" if (instruction.immediate(1) + _SMALL_IMMEDIATE) % 2**64 < 2 * _SMALL_IMMEDIATE else name
    if name == "lea":
        return _address_form(instruction)
    if name in ("shift", "rotate", "double_shift") and not has_immediate:
        return f"{name}_by_register"
    if name == "multiply" and len(kinds) == 1:
        name = "wide_multiply"
    if name in ("wide_multiply", "mulx", "divide", "increment") and size < 8:
        return f"{name}_32"
    if name in ("jump", "call") and not instruction.near_branch_target:
        return f"indirect_{name}"
    return name


def _registers(instruction: iced.Instruction, info: iced.InstructionInfo) -> tuple[int, int, int]:
    """Return those that it computes from, that its addresses are made of, and that it writes; without the flags."""
    base_and_index = [each for used in info.used_memory() for each in (used.base, used.index) if each != Register.NONE]
    address = sum({_bit(each) for each in base_and_index})
    sources = destinations = 0
    for used in info.used_registers():
        register, bit = used.register, _bit(used.register)
        is_partial = RegisterExt.is_gpr(register) and RegisterExt.size(register) < 4
        if used.access == OpAccess.READ and register in base_and_index:
            base_and_index.remove(register)
        elif used.access in _READS or is_partial:
            sources |= bit
        destinations |= bit if used.access in _WRITES else 0
    if instruction.is_stack_instruction and instruction.mnemonic != Mnemonic.LEAVE:  # The stack engine tracks it.
        sources, destinations = sources & ~_STACK_POINTER, destinations & ~_STACK_POINTER
    return sources, address, destinations


def _memory_flags(instruction: iced.Instruction, info: iced.InstructionInfo, name: str, has_immediate: bool) -> Flag:
    memory = info.used_memory()
    loads = name == "prefetch" or any(used.access in _READS for used in memory)
    stores = any(used.access in _WRITES for used in memory)
    is_indexed = any(used.index != Register.NONE for used in memory)
    # Intel keeps an indexed load fused only with two operands, the flags among them, of which the first is read.
    stays_fused = instruction.op_count == 2 and info.op0_access in _READS and not instruction.rflags_read and not stores
    holding = {
        Flag.LOADS: loads,
        Flag.STORES: stores,
        Flag.IS_MOVE: (loads or stores) and (name in _MOVES or (stores and instruction.mnemonic == Mnemonic.MOV)),
        Flag.IS_INDEXED: is_indexed,
        Flag.IS_SCALED: any(used.scale > 1 for used in memory),
        Flag.IS_IN_FRAME: not is_indexed and any(used.base in _FRAME_POINTERS for used in memory),
        Flag.MAY_UNLAMINATE: is_indexed and not stays_fused,
        Flag.CANNOT_FUSE: stores or (loads and (has_immediate or instruction.is_ip_rel_memory_operand)),
        Flag.IS_PREFETCH: name == "prefetch",
    }
    return Flag(sum(flag for flag, holds in holding.items() if holds))


def _upper_flags(instruction: iced.Instruction, destinations: int, widest: int) -> Flag:
    """What it does to the upper halves of the registers that SSE shares with AVX."""
    if instruction.mnemonic in (Mnemonic.VZEROUPPER, Mnemonic.VZEROALL):
        return Flag.CLEARS_UPPER
    if not destinations & _SSE_REGISTERS:
        return Flag(0)
    if instruction.encoding == iced.EncodingKind.LEGACY:
        return Flag.WRITES_BY_SSE if widest else Flag(0)
    is_wide = not RegisterExt.is_xmm(instruction.op0_register)
    return Flag.WRITES_BY_AVX | (Flag.WRITES_UPPER if is_wide else 0)


def _describe(instruction: iced.Instruction, info: iced.InstructionInfo) -> tuple[int, ...]:
    """Return the fields of INSTRUCTION after the address."""
    kinds = [instruction.op_kind(at) for at in range(instruction.op_count)]
    named = [instruction.op_register(at) for at, kind in enumerate(kinds) if kind == OpKind.REGISTER]
    widest = max((RegisterExt.size(each) for each in named if RegisterExt.is_vector_register(each)), default=0)
    sources, address, destinations = _registers(instruction, info)
    name = _refined(_class_of(instruction.mnemonic), instruction, kinds, bool(sources))
    if instruction.is_string_instruction:
        name = "repeated_string" if instruction.has_rep_prefix or instruction.has_repne_prefix else "string"
    elif name == "nop":  # `vzeroupper` names every vector register, and waits for none.
        sources = destinations = 0
    elif name == "prefetch":
        address = _bit(instruction.memory_base) | _bit(instruction.memory_index)
    has_immediate = any(kind in _IMMEDIATES for kind in kinds)
    flags = Flag.IS_STRING if name == "repeated_string" else _memory_flags(instruction, info, name, has_immediate)
    is_stack = instruction.is_stack_instruction
    holding = {
        Flag.IS_CONDITIONAL: name == "branch",
        Flag.IS_VECTOR: widest > 0,
        Flag.IS_WIDEST: widest == 64,
        Flag.HAS_LONG_IMMEDIATE: OpKind.IMMEDIATE64 in kinds,
        Flag.IS_STACK: is_stack,
        Flag.NAMES_STACK_POINTER: not is_stack and (sources | address) & _STACK_POINTER,
        Flag.IS_COPY: name in ("move", "extend", "vector_move") and len(named) == 2,
        Flag.IS_CALL_OR_RETURN: name in ("call", "indirect_call", "return"),
        Flag.IS_INDIRECT: name.startswith("indirect_"),
        Flag.IS_FENCE: name == "atomic",
        Flag.IS_QUADWORD: RegisterExt.is_gpr64(instruction.op0_register),
    }
    flags |= sum(flag for flag, holds in holding.items() if holds) | _upper_flags(instruction, destinations, widest)
    high = _bit(named[0]) if name.startswith("mulx") else _bit(Register.RDX) if name.startswith("wide_multiply") else 0
    sources |= _flag_bits(instruction.rflags_read)
    destinations = destinations & ~high | _flag_bits(instruction.rflags_modified)
    timing = class_names().index(("nop" if name == "prefetch" else name) + _WIDTHS[widest // 32])
    sizes = (iced.MemorySizeExt.size(used.memory_size) for used in info.used_memory())
    access_bytes = min(max(sizes, default=1), 64) or 1
    return sources, address, destinations, high, timing, flags, instruction.len, access_bytes


def _without_constants(code: bytes, instruction: iced.Instruction, places: iced.ConstantOffsets) -> bytes:
    """Leave out the numbers that `_describe` does not look at, so that most instructions share a description."""
    name = _class_of(instruction.mnemonic)
    if (places.immediate_size >= 4 and name != "add") or instruction.near_branch_target:
        code = code[: places.immediate_offset].ljust(len(code), b"\0")
    if name != "lea":
        first, size = places.displacement_offset, places.displacement_size
        code = code[:first] + bytes(size) + code[first + size :]
    return code


def decoded(windows: Windows) -> NDArray[Any]:
    """Return an INSTRUCTION for each of `windows.code`. One that only warms the micro-op cache is left plain."""
    code = np.zeros(len(windows.code), INSTRUCTION)
    code["length"], code["flags"] = windows.code["length"], Flag.IS_MOVE
    replayed = np.zeros(len(code), bool)
    for window in windows.windows:
        replayed[windows.stream[window["replayed"] : window["end"]]] = True
    distinct, places = np.unique(np.ascontiguousarray(windows.code["bytes"][replayed]).view("V15"), return_inverse=True)
    factory = iced.InstructionInfoFactory()
    known: dict[bytes, tuple[int, ...]] = {}
    described = []
    for each in distinct.tolist():
        decoder = iced.Decoder(64, each, ip=1 << 32)
        instruction = decoder.decode()
        key = _without_constants(each, instruction, decoder.get_constant_offsets(instruction))
        if key not in known:
            known[key] = (0, *_describe(instruction, factory.info(instruction)))
        described.append(known[key])
    code[replayed] = np.array(described, INSTRUCTION)[places.ravel()]
    code["address"], code["length"] = windows.code["address"], windows.code["length"]
    return code
