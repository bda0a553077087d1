// What the simulator is given and what it returns. structures.py has the same names, which a test checks.
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum { MAX_PORTS = 32, MAX_SCHEDULERS = 8, MAX_UOPS = 8 };
typedef uint32_t Ports;     // a bit for each
typedef uint64_t Registers; // likewise, as instructions.py numbers them

// What a cycle of the critical path was spent on.
typedef enum {
    DEPENDENCES,
    MULTIPLIER,
    CARRY_PORTS,
    VECTOR_PORTS,
    MEMORY_PORTS,
    OTHER_PORTS,
    WIDTH,
    DECODE,
    INSTRUCTION_FETCH,
    MISPREDICTIONS,
    CACHES,
    DRAM,
    TLB,
    CAUSES
} Cause;

// Top-down level 2.
typedef enum {
    LIGHT_OPERATIONS,
    HEAVY_OPERATIONS,
    BRANCH_MISPREDICTS,
    FETCH_LATENCY,
    FETCH_BANDWIDTH,
    MEMORY_BOUND,
    CORE_BOUND,
    SLOT_KINDS
} SlotKind;

typedef enum { L1, L2, LLC, MEMORY, LEVELS } Level;
typedef enum { INTEGER_FILE, VECTOR_FILE, FLAG_FILE, FILES } RegisterFile;
typedef enum { INTEGER_ACCESS, VECTOR_ACCESS, WIDEST_ACCESS, ACCESS_WIDTHS } AccessWidth;
typedef enum { AT_ISSUE, TWO_SHORTEST, ALL_SHORT } PortBinding;

// How one core executes one class of instructions, without their loads and stores. description.py explains the fields.
typedef struct {
    Ports uops[MAX_UOPS], high_port;
    uint32_t uop_count; // 0 if the renamer handles it
    uint32_t slots, lost_slots, latency, high_latency, flag_latency, bypass_cycles, occupancy;
    uint32_t fuses, absorbs_copy, renames_load;
    uint32_t contention; // the Cause of a wait for its ports
} Timing;

typedef struct {
    uint32_t width, retire_width, window, load_buffer, store_buffer, registers[FILES];
    uint32_t dispatch_cycles, port_binding, binds_in_pairs, binds_by_slot;
    uint32_t keeps_pairs, unlaminates, synchronises_stack, move_eliminations, vector_results_conflict;
    uint32_t scheduler_of[MAX_PORTS], scheduler_size[MAX_SCHEDULERS];
    Ports scheduler_ports[MAX_SCHEDULERS], alu_ports, balanced_ports, taken_branch_ports;
    Ports load_ports[ACCESS_WIDTHS], store_address_ports, store_data_ports[ACCESS_WIDTHS];
    Timing executed_move[FLAG_FILE]; // of a move that the renamer fails to eliminate

    uint32_t decode_width, decode_bytes, has_one_complex_decoder, decode_switch_cycles, microcode_cycles;
    uint32_t sse_transition_cycles;
    uint32_t uop_cache_sets, uop_cache_ways, uop_cache_line, uop_cache_region, uop_cache_width, uop_lines_span;
    uint32_t uop_queue, fetch_queue, taken_branches, call_bubbles, target_bubbles;
    uint32_t mispredict_cycles, recovery_cycles, fetch_miss_cycles, fetch_line_cycles, btb_cycles[LEVELS];

    uint32_t load_cycles[LEVELS], vector_load_cycles, indexed_load_cycles, scaled_load_cycles;
    uint32_t tlb_cycles[LEVELS], page_walkers;
    uint32_t forward_cycles, vector_forward_cycles, failed_forward_cycles, repeated_update_cycles;
    uint32_t pending_loads, store_queue_ports, woken_loads, replayed_load_cycles;
    uint32_t renames_memory, renames_updates, renames_indexed, tracks_frames, tracks_operands;
    uint32_t renamed_stores, renamed_loads;
    uint32_t miss_buffers, store_commits, store_commit_bytes, commits_any_blocks, string_bytes, string_cycles;
    float line_cycles[LEVELS]; // between two lines that one core streams from there
    float page_entry_loads;
} Core;

enum {
    LOADS = 1 << 0,
    STORES = 1 << 1,
    IS_CONDITIONAL = 1 << 2,  // a branch on flags
    IS_STRING = 1 << 3,       // with a `rep` prefix
    IS_MOVE = 1 << 4,         // a plain load or store, which needs no further uop
    IS_INDEXED = 1 << 5,      // its address has an index register
    IS_SCALED = 1 << 6,       // which is multiplied
    IS_VECTOR = 1 << 7,       // its memory operand goes to or from the vector side
    IS_WIDEST = 1 << 8,       // and has 512 bits
    MAY_UNLAMINATE = 1 << 9,  // on a core that does
    HAS_LONG_IMMEDIATE = 1 << 10,
    CANNOT_FUSE = 1 << 11,
    IS_STACK = 1 << 12,       // the stack engine gives its address
    NAMES_STACK_POINTER = 1 << 13,
    IS_IN_FRAME = 1 << 14,    // its address is a constant from the stack or frame pointer
    IS_COPY = 1 << 15,        // of one register to another
    IS_FENCE = 1 << 16,       // or locked
    IS_PREFETCH = 1 << 17,
    IS_CALL_OR_RETURN = 1 << 18,
    IS_INDIRECT = 1 << 19,    // a jump or a call
    WRITES_BY_SSE = 1 << 20,  // one of the first 16 vector registers
    WRITES_BY_AVX = 1 << 21,  // likewise
    WRITES_UPPER = 1 << 22,   // beyond its first 128 bits
    CLEARS_UPPER = 1 << 23,   // of them all
    IS_QUADWORD = 1 << 24,    // its first operand is a register of 64 bits
};

// One instruction of the program, whatever the core.
typedef struct {
    uint64_t address;
    Registers sources, address_sources, destinations, high_destination;
    uint32_t timing; // its class
    uint32_t flags;
    uint8_t length, access_bytes;
} Instruction;

// The compiler is given the names in collectors/trace/windows.py.
typedef enum { EVENT_KIND_NAMES, EVENT_KINDS } EventKind;

// What the trace's caches and predictor said of one executed instruction. windows.py explains the fields.
typedef struct {
    uint32_t at, amount;
    uint8_t kind, level, machine, unused;
} Event;

typedef struct {
    const Instruction *code;
    const uint32_t *stream;
    const uint64_t *loads, *stores;
    const Event *events; // sorted, and ended by one that is past the stream
    uint64_t event_count;
} Stream;

// Places in the stream: the micro-op cache is warmed from `first`, and the pipeline from `replayed`.
typedef struct {
    uint32_t first, replayed, counted, end;
} Window;

typedef struct {
    uint64_t cycles, slots[SLOT_KINDS], path[CAUSES], port_cycles[MAX_PORTS], late_prefetches[LEVELS];
} Counts;

// Returns false for lack of memory.
bool replay(const Core *core, const Timing *timings, const Stream *stream, const Window *windows, uint32_t count,
            Counts *counts);
