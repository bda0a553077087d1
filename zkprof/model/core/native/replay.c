// Replays windows of an instruction stream on one core.
#include "pipeline.h"

#include <stdlib.h>
#include <string.h>

enum { STEPS_OF_AN_INSTRUCTION = 64 }; // besides one for each slot
static const Registers FLAGS = 7ull << 56;
static const Timing NO_UOPS = {.slots = 0};

static Moment operands_ready(const Pipeline *pipeline, Registers registers) {
    Moment ready = 0;
    for (; registers; registers &= registers - 1)
        ready = later(ready, pipeline->ready[__builtin_ctzll(registers)]);
    return ready;
}

static void write_registers(Pipeline *pipeline, Registers registers, Moment ready) {
    for (; registers; registers &= registers - 1) {
        pipeline->ready[__builtin_ctzll(registers)] = ready;
        pipeline->written_at[__builtin_ctzll(registers)] = pipeline->replayed;
    }
}

// The vector multipliers have a bypass among themselves, and their results take longer to reach other units.
static Moment sources_ready(Pipeline *pipeline, const Executed *executed) {
    Registers sources = executed->instruction->sources;
    Registers remote = executed->timing->bypass_cycles || !executed->uop_count ? 0 : sources & pipeline->remote;
    Moment ready = operands_ready(pipeline, sources);
    for (; remote; remote &= remote - 1) {
        uint32_t each = __builtin_ctzll(remote);
        ready = later(ready, after(pipeline, pipeline->ready[each], pipeline->bypass_cycles[each], DEPENDENCES));
    }
    return ready;
}

static void note_bypass(Pipeline *pipeline, Registers written, uint32_t cycles) {
    pipeline->remote = cycles ? pipeline->remote | written : pipeline->remote & ~written;
    for (; cycles && written; written &= written - 1)
        pipeline->bypass_cycles[__builtin_ctzll(written)] = cycles;
}

// Of an instruction with several uops and one result. If it takes over a cycle, its last uop combines the others'.
static Moment compute_in_steps(Pipeline *pipeline, const Executed *executed, Moment ready) {
    const Timing *timing = executed->timing;
    const Timing simple = {.latency = 1, .occupancy = 1, .contention = timing->contention};
    Moment last = ready;
    for (uint32_t uop = 0; uop < executed->uop_count; uop++) {
        if (uop + 1 == executed->uop_count && timing->latency > 1)
            ready = after(pipeline, last, timing->latency - 1, DEPENDENCES);
        last = later(last, issue(pipeline, executed->uops[uop], ready, &simple));
    }
    return after(pipeline, last, 1, DEPENDENCES);
}

// Returns when its result is ready, and in `high` when a product's upper half is.
static Moment compute(Pipeline *pipeline, const Executed *executed, Moment earliest, Moment operands, Moment *high) {
    const Timing *timing = executed->timing;
    if (!executed->uop_count)
        return *high = later(operands, pipeline->renamed);
    Moment ready = later(earliest, operands);
    if (executed->uop_count > 1 && !timing->high_latency)
        return *high = compute_in_steps(pipeline, executed, ready);
    Moment first = issue(pipeline, executed->uops[0], ready, timing);
    Moment result = after(pipeline, first, timing->latency, DEPENDENCES), last = first;
    if (timing->high_latency)
        last = ready = after(pipeline, first, timing->high_latency - 1, DEPENDENCES);
    const Timing simple = {.latency = 1, .occupancy = 1, .contention = timing->contention};
    if (executed->uop_count == 2 && pipeline->core->port_binding != AT_ISSUE)
        last = issue_upper_half(pipeline, executed->uops[1], ready);
    else
        for (uint32_t uop = 1; uop < executed->uop_count; uop++)
            last = later(last, issue(pipeline, executed->uops[uop], ready, &simple));
    *high = later(result, after(pipeline, last, 1, DEPENDENCES));
    return result;
}

static void execute(Pipeline *pipeline, Executed *executed) {
    const Instruction *instruction = executed->instruction;
    Moment renamed = rename_instruction(pipeline, executed, deliver(pipeline, executed));
    Moment earliest = after(pipeline, renamed, pipeline->core->dispatch_cycles, STAGES), done = renamed, high;
    Moment operands = sources_ready(pipeline, executed);
    Moment address = operands_ready(pipeline, instruction->address_sources);
    pipeline->access_cycles[pipeline->replayed] = cycle_of(renamed);
    if (executed->load) {
        operands = later(operands, load(pipeline, executed, earliest, address, &done));
        hold_load_queue(pipeline, done);
    }
    if (instruction->flags & IS_FENCE)
        operands = later(operands, pipeline->memory.committed);
    if (instruction->flags & IS_STRING)
        operands = pipeline->serialised = move_string(pipeline, executed, later(earliest, later(operands, address)));
    Moment result = compute(pipeline, executed, earliest, operands, &high);
    write_registers(pipeline, instruction->destinations, result);
    note_bypass(pipeline, instruction->destinations, executed->timing->bypass_cycles);
    if (executed->timing->flag_latency > executed->timing->latency && !executed->is_fusing) {
        uint32_t more = executed->timing->flag_latency - executed->timing->latency;
        write_registers(pipeline, instruction->destinations & FLAGS, after(pipeline, result, more, DEPENDENCES));
    }
    write_registers(pipeline, instruction->high_destination, high);
    if (executed->store)
        done = later(done, store(pipeline, executed, earliest, address, result));
    if (instruction->flags & IS_COPY && instruction->destinations & STACK_POINTER)
        pipeline->memory.left_frames = pipeline->memory.stores.count;
    if (instruction->flags & IS_FENCE)
        pipeline->memory.fenced = result;
    if (has_event(executed, MISPREDICTION))
        resteer(pipeline, later(result, after(pipeline, earliest, 1, STAGES)));
    retire(pipeline, executed, later(done, high));
    if (executed->store)
        commit_store(pipeline, executed);
    pipeline->replayed++;
}

static uint32_t slots_of(const Core *core, const Instruction *instruction, const Timing *timing) {
    if (instruction->flags & IS_MOVE)
        return 1;
    bool is_unlaminated = core->unlaminates && instruction->flags & MAY_UNLAMINATE;
    // Other cores keep a store in one macro-op, and a call's timing counts its own.
    bool has_store_slot = core->unlaminates && instruction->flags & STORES && !(instruction->flags & IS_STACK);
    return timing->slots + is_unlaminated + has_store_slot;
}

static const Timing *timing_of(Pipeline *pipeline, const Instruction *instruction, const Timing *timings) {
    const Core *core = pipeline->core;
    const Timing *timing = instruction->flags & IS_MOVE ? &NO_UOPS : &timings[instruction->timing];
    RegisterFile file = instruction->flags & IS_VECTOR ? VECTOR_FILE : INTEGER_FILE;
    if (core->move_eliminations && instruction->flags & IS_COPY && !timing->uop_count)
        return eliminates_move(pipeline, instruction) ? timing : &core->executed_move[file];
    forget_aliases(pipeline, instruction->destinations | instruction->high_destination);
    return timing;
}

// After a push or a pop, the first instruction that names the stack pointer needs a uop that brings it up to date.
static bool synchronises_stack(Pipeline *pipeline, uint32_t flags) {
    bool does = pipeline->core->synchronises_stack && pipeline->has_stack_offset && flags & NAMES_STACK_POINTER;
    pipeline->has_stack_offset = flags & IS_STACK || (pipeline->has_stack_offset && !does);
    return does;
}

static bool fuses(const Instruction *instruction, const Instruction *next, const Timing *timings) {
    return timings[instruction->timing].fuses && next->flags & IS_CONDITIONAL &&
           !(instruction->flags & (CANNOT_FUSE | IS_MOVE));
}

static bool is_absorbed(const Instruction *copy, const Instruction *next, const Timing *timings) {
    return copy->flags & IS_COPY && timings[next->timing].absorbs_copy && !(next->flags & (LOADS | STORES)) &&
           copy->destinations & next->destinations && !((copy->flags ^ next->flags) & IS_QUADWORD) &&
           !timings[copy->timing].uop_count;
}

static bool is_taken(const Instruction *branch, const Instruction *next) {
    return next->address != branch->address + branch->length;
}

// Makes the uops of the first of three consecutive instructions. `executed` still holds the one before them.
static void expand(Pipeline *pipeline, Executed *executed, const Instruction *const ahead[3], const Timing *timings) {
    const Core *core = pipeline->core;
    uint32_t flags = ahead[0]->flags;
    const Timing *timing = executed->timing = timing_of(pipeline, ahead[0], timings);
    executed->instruction = ahead[0];
    executed->is_fused = executed->is_fusing || is_absorbed(ahead[0], ahead[1], timings);
    executed->is_fusing = fuses(ahead[0], ahead[1], timings);
    executed->has_many_targets = has_many_targets(pipeline, ahead[0], ahead[1]);
    executed->decoded_slots = executed->is_fused ? 0 : slots_of(core, ahead[0], timing);
    executed->slots = executed->decoded_slots + synchronises_stack(pipeline, flags);
    executed->uop_count = executed->is_fused ? 0 : timing->uop_count;
    memcpy(executed->uops, timing->uops, sizeof executed->uops);
    if (executed->is_fusing) {
        executed->uop_count = 1;
        executed->uops[0] = is_taken(ahead[1], ahead[2]) ? core->taken_branch_ports : timings[ahead[1]->timing].uops[0];
    } else if (flags & IS_CONDITIONAL && is_taken(ahead[0], ahead[1])) {
        executed->uops[0] = core->taken_branch_ports;
    }
    AccessWidth width = flags & IS_WIDEST ? WIDEST_ACCESS : flags & IS_VECTOR ? VECTOR_ACCESS : INTEGER_ACCESS;
    executed->load_ports = core->load_ports[width];
    executed->address_ports = core->store_address_ports;
    if (core->port_binding != AT_ISSUE && flags & IS_INDEXED && core->store_address_ports & executed->load_ports)
        executed->address_ports &= executed->load_ports; // Skylake's third unit cannot add an index.
    executed->data_ports = core->store_data_ports[width];
}

const Event *gather_events(Events *events, const Event *event, uint32_t at) {
    if (events->kinds)
        *events = (Events){0};
    for (; event->at == at; event++) {
        events->kinds |= 1u << event->kind;
        events->amounts[event->kind] = event->amount;
        if (event->level > events->levels[event->kind])
            events->levels[event->kind] = event->level;
        if (event->kind == LOAD_MISS || event->kind == STORE_MISS)
            events->lines[event->level] += event->amount;
    }
    return event;
}

static void count_path(const Pipeline *pipeline, Counts *counts) {
    uint64_t left = counts->cycles, in_stages = 0;
    for (uint32_t at = (uint32_t)pipeline->renamed; at && (left || in_stages); at = pipeline->steps[at].previous) {
        const Step *step = &pipeline->steps[at];
        uint64_t cycles = step->cycles < left ? step->cycles : left;
        left -= cycles;
        in_stages += cycles;
        if (step->cause != STAGES) {
            counts->path[step->cause] += in_stages;
            in_stages = 0;
        }
    }
    counts->path[WIDTH] += in_stages;
}

// A window begins and ends within a cycle. The few slots that this adds or takes go to the commonest kind.
static void round_slots(Counts *counts, uint32_t width) {
    uint64_t total = 0, wanted = counts->cycles * width;
    for (SlotKind kind = 0; kind < SLOT_KINDS; kind++)
        total += counts->slots[kind];
    while (total != wanted) {
        uint64_t *commonest = counts->slots;
        for (SlotKind kind = 0; kind < SLOT_KINDS; kind++)
            commonest = counts->slots[kind] > *commonest ? &counts->slots[kind] : commonest;
        int step = total < wanted ? 1 : -1;
        *commonest += step;
        total += step;
    }
}

static const Event *first_event(const Stream *stream, uint32_t at) {
    uint64_t low = 0, high = stream->event_count - 1;
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        if (stream->events[middle].at < at)
            low = middle + 1;
        else
            high = middle;
    }
    return &stream->events[low];
}

static void replay_window(Pipeline *pipeline, const Timing *timings, const Stream *stream, Window window) {
    const Core *core = pipeline->core;
    const Instruction *before = 0;
    for (uint32_t at = window.first; at < window.replayed; at++) {
        const Instruction *instruction = &stream->code[stream->stream[at]];
        const Instruction *next = &stream->code[stream->stream[at + 1 < window.end ? at + 1 : at]];
        bool is_fused = (before && fuses(before, instruction, timings)) || is_absorbed(instruction, next, timings);
        uint32_t slots = is_fused ? 0 : slots_of(core, instruction, &timings[instruction->timing]);
        warm_uop_cache(pipeline, instruction, slots);
        if (before)
            has_many_targets(pipeline, before, instruction);
        before = instruction;
    }
    const Event *event = first_event(stream, window.replayed);
    Executed executed = {0};
    uint32_t began = 0;
    for (uint32_t at = window.replayed; at < window.end; at++) {
        if (at == window.counted) {
            began = finish_renaming(pipeline);
            *pipeline->counts = (Counts){0};
        }
        const Instruction *ahead[3];
        for (uint32_t next = 0; next < 3; next++)
            ahead[next] = &stream->code[stream->stream[at + next < window.end ? at + next : window.end - 1]];
        expand(pipeline, &executed, ahead, timings);
        executed.load = ahead[0]->flags & LOADS ? stream->loads[at] : 0;
        executed.store = ahead[0]->flags & STORES ? stream->stores[at] : 0;
        event = gather_events(&executed.events, event, at);
        if (at && pipeline->memory.requested_early[at % RING] == at)
            executed.events.levels[LOAD_MISS] = executed.events.levels[DTLB_MISS] = L1;
        execute(pipeline, &executed);
        if (has_event(&executed, MISPREDICTION))
            run_wrong_path(pipeline, timings, stream, window, at, event);
    }
    pipeline->counts->cycles = finish_renaming(pipeline) - began;
    if (window.counted >= window.end)
        *pipeline->counts = (Counts){0};
    round_slots(pipeline->counts, core->width);
    count_path(pipeline, pipeline->counts);
    empty_schedulers(pipeline);
}

static size_t most_steps(const Core *core, const Timing *timings, const Stream *stream, Window window) {
    size_t steps = 1;
    for (uint32_t at = window.replayed; at < window.end; at++) {
        const Instruction *instruction = &stream->code[stream->stream[at]];
        steps += STEPS_OF_AN_INSTRUCTION + slots_of(core, instruction, &timings[instruction->timing]);
    }
    return steps;
}

bool replay(const Core *core, const Timing *timings, const Stream *stream, const Window *windows, uint32_t count,
            Counts *counts) {
    size_t step_room = 1, longest = 1;
    for (const Window *window = windows; window < windows + count; window++) {
        size_t steps = most_steps(core, timings, stream, *window);
        step_room = steps > step_room ? steps : step_room;
        longest = window->end - window->replayed > longest ? window->end - window->replayed : longest;
    }
    Pipeline *pipeline = malloc(sizeof *pipeline);
    Booking *calendar = calloc(CALENDAR, sizeof *calendar);
    Step *steps = malloc(step_room * sizeof *steps);
    uint32_t *access_cycles = malloc(longest * sizeof *access_cycles);
    size_t uop_cache_bytes = (core->uop_cache_sets * core->uop_cache_ways + 1) * sizeof(uint64_t);
    uint64_t *uop_cache = malloc(uop_cache_bytes);
    bool has_memory = pipeline && calendar && steps && access_cycles && uop_cache;
    for (uint32_t number = 0; has_memory && number < count; number++) {
        memset(pipeline, 0, sizeof *pipeline);
        pipeline->core = core;
        pipeline->counts = &counts[number];
        pipeline->steps = steps;
        pipeline->step_count = 1; // Step 0 ends a path.
        pipeline->access_cycles = access_cycles;
        pipeline->schedulers.calendar = calendar;
        pipeline->front.uop_cache = memset(uop_cache, 0, uop_cache_bytes);
        replay_window(pipeline, timings, stream, windows[number]);
    }
    free(uop_cache);
    free(access_cycles);
    free(steps);
    free(calendar);
    free(pipeline);
    return has_memory;
}
