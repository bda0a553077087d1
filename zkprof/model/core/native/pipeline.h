// The state of the pipeline. Instructions pass through it one at a time, in program order, and each is given the
// cycles in which it is delivered, renamed, issued and retired. Every queue serves its oldest entry first, so an
// instruction delays an older one only through a result bus, and the machine need not be stepped cycle by cycle.
#pragma once
#include "core.h"

enum { RING = 1 << 12 };     // more than any buffer holds
enum { CALENDAR = 1 << 18 }; // cycles ahead of rename for which ports can be booked
enum { MAX_SERVERS = 256, RECENT = 1 << 11, REGISTERS = 64, LINE_BYTES = 64 };

static const Registers STACK_POINTER = 1 << 4;

// The cause of a pipeline's own stages, which are charged to whatever held up the instruction before them.
#define STAGES CAUSES

// A cycle, above the step of the critical path that led to it. So the later of two is the greater.
typedef uint64_t Moment;

typedef struct {
    uint32_t previous, cycles;
    Cause cause;
} Step;

// When each of the latest entries of a first-in, first-out buffer is freed.
typedef struct {
    Moment freed[RING];
    uint32_t count;
} Buffer;

// Miss buffers or page walkers: when each is free.
typedef struct {
    Moment freed[MAX_SERVERS];
} Servers;

typedef struct {
    uint64_t address, target;
    bool is_varied;
} IndirectBranch;

typedef enum { CLEAR, IN_USE, SAVED } UpperHalves;

typedef struct {
    Moment predicted, predecoded, delivered, resteered;
    Moment line_fetched;      // the latest line that missed L1
    uint32_t resolved;        // the cycle in which the last misprediction was found
    uint32_t recovered;       // the cycle up to which slots are lost to the last misprediction
    uint32_t uops, instructions, taken; // in the cycle of `delivered`
    uint32_t predicted_taken; // in that of `predicted`
    uint32_t marked;          // instructions whose length is found in that of `predecoded`
    uint32_t line_room;       // in the micro-op cache's current line
    uint64_t address, next_address; // of the latest instruction, and after it
    bool is_decoding;
    bool is_recovering; // until the instruction after a mispredicted branch is renamed
    UpperHalves upper_halves; // of the vector registers
    IndirectBranch indirect[RECENT];
    Buffer fetch_queue, instruction_queue, uop_queue;
    uint64_t *uop_cache; // each line's first address; in a set, the latest comes first
} FrontEnd;

typedef struct {
    Ports busy, issued, upper_halves;
    Ports writing[FLAG_FILE]; // whose result arrives after this cycle
    uint16_t store_queue;     // its ports in use
    uint16_t loads_done;
    uint32_t step, load_step; // of the oldest uop that issues in it after a wait, and of one of those loads
} Booking;

typedef struct {
    uint32_t cycle, end; // the first whose uops have not left their scheduler, and the first after all bookings
    uint32_t pending_loads, in_scheduler[MAX_SCHEDULERS], for_port[MAX_PORTS];
    uint32_t steered_count;
    uint32_t steered[MAX_PORTS];           // that count when it was last given a uop
    uint32_t surplus[MAX_SCHEDULERS];      // of uops for ALUs of late, beyond what the others were given
    uint32_t owed[MAX_PORTS];              // cycles of its result bus
    uint32_t bound_cycle, seen[MAX_PORTS]; // the queues as the renamer sees them in this cycle
    uint32_t latest[MAX_PORTS];            // and as they were when it began
    Ports just_left;                       // which the queues' counters still hold
    uint32_t bound_count;
    Ports bound[MAX_PORTS]; // the choices of the uops bound in it so far
    Moment waiter_left;     // the latest issue of a uop that had waited
    Moment last_issued[MAX_PORTS];
    uint32_t free_from[MAX_PORTS]; // the cycle after that uop's hold on the port
    Booking *calendar;
} Schedulers;

typedef struct {
    uint64_t address, code; // of the data, and of the instruction
    Moment data, forwardable, committed;
    Registers address_sources;
    uint32_t bytes, number, place, expected_before, waiting_loads;
    bool is_in_frame, is_vector, is_indexed, is_update;
} RecentStore;

// A line on its way to L1, or a page's translation on its way to the TLB.
typedef struct {
    uint64_t key;
    Moment arrived;
} Fill;

// A load, and how many stores ago the one was that it read.
typedef struct {
    uint64_t address;
    uint32_t distance, repeats;
} Forwarding;

typedef struct {
    Servers miss_buffers, page_walkers;
    Moment committed, fenced;
    double stream_due[LEVELS];
    uint32_t commits, missing_until, forwarding_count;
    uint32_t left_frames; // the stores so far when the stack pointer was last set from another register
    uint64_t committed_block;
    Buffer loads, stores;
    Moment latest_filled; // the line of the latest store
    RecentStore latest, recent[RECENT]; // by word
    Fill lines[RECENT], pages[RECENT];
    uint32_t requested_early[RING]; // the places of loads whose lines a wrong path has asked for
    Forwarding forwardings[RECENT];
    uint64_t read_stores[RECENT]; // instructions whose data a load has taken
    uint32_t expected_stores;     // executions of those so far
} Memory;

// The events of one instruction, by kind. `levels` has the farthest.
typedef struct {
    uint32_t kinds, levels[EVENT_KINDS], amounts[EVENT_KINDS];
    uint32_t lines[LEVELS]; // that a string moves from each level
} Events;

// One execution of an instruction.
typedef struct {
    const Instruction *instruction;
    const Timing *timing;
    uint64_t load, store;
    Events events;
    uint32_t decoded_slots, slots; // without the stack engine's uop, and with it
    bool is_fused;  // into the instruction before it, or as a copy into the next
    bool is_fusing; // with the branch after it
    bool has_many_targets;
    uint32_t uop_count;
    Ports uops[MAX_UOPS], load_ports, address_ports, data_ports; // each within the scheduler that it is steered to
} Executed;

typedef struct {
    const Core *core;
    Counts *counts;
    Step *steps;
    uint32_t step_count;
    uint32_t *access_cycles, replayed; // of each instruction so far: when it reached memory, or else was renamed
    uint64_t slot;                     // the next of the renamer's, counted over all cycles
    uint64_t usual_slots[SLOT_KINDS];  // so far, without those that mispredictions cost
    Moment renamed, retired, serialised, ready[REGISTERS];
    Registers aliases[FLAG_FILE][MAX_UOPS]; // that share a physical register since an eliminated move
    uint32_t written_at[REGISTERS];         // the place of the latest instruction that wrote each
    Registers remote;                   // whose values come from a vector multiplier
    uint32_t bypass_cycles[REGISTERS];  // for those to reach another unit
    bool has_stack_offset;              // which the stack engine has yet to add to the pointer
    Buffer window, files[FILES];
    FrontEnd front;
    Schedulers schedulers;
    Memory memory;
} Pipeline;

static inline uint32_t cycle_of(Moment moment) {
    return moment >> 32;
}

static inline Moment later(Moment one, Moment other) {
    return one > other ? one : other;
}

static inline Moment after(Pipeline *pipeline, Moment moment, uint32_t cycles, Cause cause) {
    if (!cycles)
        return moment;
    pipeline->steps[pipeline->step_count] = (Step){(uint32_t)moment, cycles, cause};
    return (Moment)(cycle_of(moment) + cycles) << 32 | pipeline->step_count++;
}

static inline Moment until(Pipeline *pipeline, Moment moment, uint32_t cycle, Cause cause) {
    return cycle > cycle_of(moment) ? after(pipeline, moment, cycle - cycle_of(moment), cause) : moment;
}

// When a buffer of this size has room for one more entry.
static inline Moment has_room(const Buffer *buffer, uint32_t size) {
    return buffer->count < size ? 0 : buffer->freed[(buffer->count - size) % RING];
}

static inline void hold(Buffer *buffer, Moment freed) {
    buffer->freed[buffer->count++ % RING] = freed;
}

static inline bool has_event(const Executed *executed, EventKind kind) {
    return executed->events.kinds >> kind & 1;
}

static inline Cause cause_of(Level level) {
    return level == MEMORY ? DRAM : CACHES;
}

// replay.c
const Event *gather_events(Events *events, const Event *event, uint32_t at);

// wrong_path.c
void run_wrong_path(Pipeline *pipeline, const Timing *timings, const Stream *stream, Window window, uint32_t branch,
                    const Event *event);

// front_end.c
void warm_uop_cache(Pipeline *pipeline, const Instruction *instruction, uint32_t slots);
bool has_many_targets(Pipeline *pipeline, const Instruction *instruction, const Instruction *next);
Moment deliver(Pipeline *pipeline, const Executed *executed);
void resteer(Pipeline *pipeline, Moment resolved);

// rename.c
bool eliminates_move(Pipeline *pipeline, const Instruction *instruction);
void forget_aliases(Pipeline *pipeline, Registers overwritten);
Moment rename_instruction(Pipeline *pipeline, Executed *executed, Moment delivered);
uint32_t finish_renaming(Pipeline *pipeline);
void retire(Pipeline *pipeline, const Executed *executed, Moment done);

// schedulers.c
Moment steer(Pipeline *pipeline, Ports *ports, Moment moment);
Moment issue(Pipeline *pipeline, Ports ports, Moment ready, const Timing *timing);
Moment issue_upper_half(Pipeline *pipeline, Ports ports, Moment ready);
Moment issue_access(Pipeline *pipeline, Ports ports, Moment ready, uint32_t occupancy);
Moment take_store_queue(Pipeline *pipeline, Moment ready);
Moment await_load_queue(Pipeline *pipeline, Moment moment);
void hold_load_queue(Pipeline *pipeline, Moment done);
void empty_schedulers(Pipeline *pipeline);

// memory.c
void request_load(Pipeline *pipeline, const Executed *executed, Moment issued);
Moment arrival_of(const Pipeline *pipeline, uint64_t address);
Moment load(Pipeline *pipeline, const Executed *executed, Moment earliest, Moment address, Moment *done);
Moment store(Pipeline *pipeline, const Executed *executed, Moment earliest, Moment address, Moment data);
void commit_store(Pipeline *pipeline, const Executed *executed);
Moment move_string(Pipeline *pipeline, const Executed *executed, Moment start);
