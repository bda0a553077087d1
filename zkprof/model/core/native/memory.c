// Loads and stores: forwarding, misses that overlap up to the miss buffers, and prefetches that may be late.
#include "pipeline.h"

enum { WORD_BYTES = 4, PAGE_BYTES = 4096, CONFIDENT_REPEATS = 7 };

static uint32_t lines_touched(uint64_t address, uint32_t bytes) {
    return 1 + (address % LINE_BYTES + bytes > LINE_BYTES);
}

static Moment *first_free(Servers *servers, uint32_t count) {
    Moment *first = servers->freed;
    for (Moment *each = first + 1; each < servers->freed + count; each++)
        first = *each < *first ? each : first;
    return first;
}

// One core takes lines from a level no faster than `line_cycles` apart. This one cannot come before `earliest`.
static Moment stream_line(Pipeline *pipeline, Level level, double earliest, Moment arrived) {
    double *due = &pipeline->memory.stream_due[level];
    *due += pipeline->core->line_cycles[level];
    *due = *due > earliest ? *due : earliest;
    return until(pipeline, arrived, (uint32_t)*due, cause_of(level));
}

// The prefetcher asked for the line `lead` instructions ago. Before the window, they are taken to have kept its pace.
static Moment await_prefetch(Pipeline *pipeline, const Events *events, Moment from_l2) {
    Level level = events->levels[PREFETCH];
    uint32_t lead = events->amounts[PREFETCH], known = pipeline->replayed;
    double asked = lead <= known ? pipeline->access_cycles[known - lead]
                                 : -(double)(lead - known) * cycle_of(pipeline->renamed) / (known + 1);
    Moment arrived = stream_line(pipeline, level, asked + pipeline->core->load_cycles[level], from_l2);
    pipeline->counts->late_prefetches[level] += cycle_of(arrived) > cycle_of(from_l2);
    return arrived;
}

static Moment request_line(Pipeline *pipeline, const Executed *executed, Level level, Moment requested) {
    const Core *core = pipeline->core;
    Moment *buffer = first_free(&pipeline->memory.miss_buffers, core->miss_buffers);
    Moment filled = after(pipeline, later(requested, *buffer), core->load_cycles[level], cause_of(level));
    // Requests are not made in program order, so only the renamer's time says that the link has been idle.
    filled = stream_line(pipeline, level, cycle_of(pipeline->renamed), filled);
    return *buffer = has_event(executed, PREFETCH) ? await_prefetch(pipeline, &executed->events, filled) : filled;
}

// Returns when the line is in L1, or 0 if it has long been there.
Moment arrival_of(const Pipeline *pipeline, uint64_t address) {
    const Fill *entry = &pipeline->memory.lines[address / LINE_BYTES % RECENT];
    return entry->key == address / LINE_BYTES ? entry->arrived : 0;
}

static Moment fill(Pipeline *pipeline, const Executed *executed, EventKind miss, uint64_t address, Moment requested) {
    uint64_t line = address / LINE_BYTES;
    Fill *entry = &pipeline->memory.lines[line % RECENT];
    pipeline->access_cycles[pipeline->replayed] = cycle_of(requested);
    if (executed->events.levels[miss] != L1)
        *entry = (Fill){line, request_line(pipeline, executed, executed->events.levels[miss], requested)};
    return arrival_of(pipeline, address);
}

// A walk's own cost is with its entries in L2.
static uint32_t entry_cycles(const Core *core, const Executed *executed) {
    uint32_t cycles = core->load_cycles[executed->events.levels[PAGE_ENTRY_MISS]];
    if (!has_event(executed, PAGE_ENTRY_MISS) || cycles < core->load_cycles[L2])
        return 0;
    return (cycles - core->load_cycles[L2]) * core->page_entry_loads;
}

// Later accesses to the page wait for the same translation.
static Moment translate(Pipeline *pipeline, const Executed *executed, uint64_t address, Moment moment) {
    const Core *core = pipeline->core;
    uint64_t page = address / PAGE_BYTES;
    Fill *entry = &pipeline->memory.pages[page % RECENT];
    bool is_first_access = address == (executed->load ? executed->load : executed->store);
    Level level = executed->events.levels[DTLB_MISS];
    if (level != L1 && is_first_access && (entry->key != page || entry->arrived < moment)) {
        Moment idle = 0, *walker = &idle;
        if (level == MEMORY)
            walker = first_free(&pipeline->memory.page_walkers, core->page_walkers);
        *walker = after(pipeline, later(moment, *walker), core->tlb_cycles[level] + entry_cycles(core, executed), TLB);
        *entry = (Fill){page, *walker};
    }
    return entry->key == page ? later(moment, entry->arrived) : moment;
}

void request_load(Pipeline *pipeline, const Executed *executed, Moment issued) {
    fill(pipeline, executed, LOAD_MISS, executed->load, translate(pipeline, executed, executed->load, issued));
}

// The latest store that the load overlaps, if the store buffer may still hold it.
static RecentStore *overlapping_store(Pipeline *pipeline, uint64_t address, uint32_t bytes) {
    RecentStore *found = 0;
    for (uint64_t word = address / WORD_BYTES; word <= (address + bytes - 1) / WORD_BYTES; word++) {
        RecentStore *each = &pipeline->memory.recent[word % RECENT];
        bool overlaps = each->address < address + bytes && address < each->address + each->bytes;
        if (overlaps && each->committed > pipeline->renamed && (!found || each->number > found->number))
            found = each;
    }
    return found;
}

// Whether the load has long read from the same distance. The table holds the latest loads that had to wait for a
// store, even those that cannot be renamed.
static bool predicts_forwarding(Pipeline *pipeline, uint64_t address, uint32_t distance, bool waits) {
    Memory *memory = &pipeline->memory;
    uint32_t size = pipeline->core->renamed_loads;
    for (Forwarding *each = memory->forwardings; each < memory->forwardings + size; each++)
        if (each->address == address) {
            each->repeats = each->distance == distance ? each->repeats + 1 : 0;
            each->distance = distance;
            return each->repeats >= CONFIDENT_REPEATS;
        }
    if (waits)
        memory->forwardings[memory->forwarding_count++ % size] = (Forwarding){address, distance, 0};
    return false;
}

// A predictor that holds every load was trained before the window began, so it lacks confidence only after a change.
// The renamer keeps the registers of the latest stores that it expects a load to read.
static bool expects_store(Pipeline *pipeline, uint64_t address, const RecentStore *from) {
    Memory *memory = &pipeline->memory;
    Forwarding *known = &memory->forwardings[address % RECENT];
    uint32_t distance = memory->stores.count - from->number;
    memory->read_stores[from->code % RECENT] = from->code;
    uint32_t repeats = known->distance == distance ? known->repeats + 1 : 0;
    *known = (Forwarding){address, distance, known->address == address ? repeats : CONFIDENT_REPEATS};
    return known->repeats >= CONFIDENT_REPEATS &&
           memory->expected_stores - from->expected_before <= pipeline->core->renamed_stores;
}

static bool can_be_renamed(const Core *core, const Executed *executed, const RecentStore *from) {
    uint32_t flags = executed->instruction->flags;
    if (flags & IS_VECTOR || from->is_vector || from->address != executed->load ||
        executed->instruction->access_bytes < WORD_BYTES)
        return false;
    if (!core->renames_indexed && (flags & IS_INDEXED || from->is_indexed))
        return false;
    return flags & (IS_MOVE | IS_STACK) || (flags & STORES ? core->renames_updates : executed->timing->renames_load);
}

static bool has_same_operand(const Pipeline *pipeline, const Instruction *instruction, const RecentStore *from) {
    for (Registers rest = instruction->address_sources; rest; rest &= rest - 1)
        if (pipeline->written_at[__builtin_ctzll(rest)] > from->place)
            return false;
    return instruction->address_sources == from->address_sources;
}

// The renamer hands a recent store's register to a load of the same word, by prediction. Zen goes by the operand within
// a stack frame, and loses track of all frames at a `mov rsp, rbp`.
static bool is_renamed(Pipeline *pipeline, const Executed *executed, const RecentStore *from, bool waits) {
    const Core *core = pipeline->core;
    const Instruction *instruction = executed->instruction;
    uint32_t distance = pipeline->memory.stores.count - from->number;
    bool is_tracked = core->tracks_frames && from->is_in_frame;
    if (!core->renames_memory || (is_tracked && from->number < pipeline->memory.left_frames))
        return false;
    if (!core->renamed_loads)
        return can_be_renamed(core, executed, from) && expects_store(pipeline, instruction->address, from);
    bool can_be = distance <= core->renamed_stores && can_be_renamed(core, executed, from);
    if (can_be && is_tracked && instruction->flags & IS_IN_FRAME)
        return true;
    if (can_be && core->tracks_operands && has_same_operand(pipeline, instruction, from))
        return true;
    return predicts_forwarding(pipeline, instruction->address, distance, waits) && can_be;
}

static uint32_t hit_cycles(const Core *core, uint32_t flags) {
    return (flags & IS_VECTOR ? core->vector_load_cycles : core->load_cycles[L1]) +
           (flags & IS_INDEXED ? core->indexed_load_cycles : 0) + (flags & IS_SCALED ? core->scaled_load_cycles : 0);
}

// A store's data wakes the first few loads that wait for it. The others are tried again later.
static Moment forward(Pipeline *pipeline, RecentStore *from, Moment issued, uint32_t flags) {
    const Core *core = pipeline->core;
    uint32_t cycles = flags & IS_VECTOR ? core->vector_forward_cycles : core->forward_cycles;
    cycles += from->is_update && flags & STORES ? core->repeated_update_cycles : 0;
    if (from->forwardable <= issued) {
        Moment read = after(pipeline, take_store_queue(pipeline, issued), hit_cycles(core, flags), DEPENDENCES);
        return later(read, after(pipeline, from->forwardable, cycles, DEPENDENCES));
    }
    if (++from->waiting_loads > core->woken_loads)
        cycles += core->replayed_load_cycles;
    return after(pipeline, take_store_queue(pipeline, from->forwardable), cycles, DEPENDENCES);
}

// Returns when its value is ready. With a renamed store, that can be before the load is `done`. Which stores it must
// wait for is taken to be predicted rightly.
Moment load(Pipeline *pipeline, const Executed *executed, Moment earliest, Moment address, Moment *done) {
    const Core *core = pipeline->core;
    Memory *memory = &pipeline->memory;
    uint32_t bytes = executed->instruction->access_bytes, flags = executed->instruction->flags;
    uint32_t lines = lines_touched(executed->load, bytes);
    Moment issued = issue_access(pipeline, executed->load_ports, later(earliest, address), lines);
    Moment translated = translate(pipeline, executed, executed->load, later(issued, memory->fenced));
    RecentStore *from = overlapping_store(pipeline, executed->load, bytes);
    Moment filled = from ? 0 : fill(pipeline, executed, LOAD_MISS, executed->load, translated);
    if (flags & IS_PREFETCH)
        return *done = issued;
    Moment hit = after(pipeline, issued, hit_cycles(core, flags), DEPENDENCES);
    *done = translated > issued ? after(pipeline, translated, hit_cycles(core, flags), STAGES) : hit;
    *done = later(*done, filled);
    if (cycle_of(*done) > cycle_of(hit) && cycle_of(*done) > memory->missing_until)
        memory->missing_until = cycle_of(*done);
    if (!from)
        return *done;
    if (from->address > executed->load || from->address + from->bytes < executed->load + bytes) {
        // It reads the cache once the store is there, and so after all before that has retired, which takes a cycle.
        uint32_t cycles = core->failed_forward_cycles - (core->failed_forward_cycles > 0);
        if (from->committed > issued)
            *done = later(*done, after(pipeline, from->committed, cycles, DEPENDENCES));
        return *done;
    }
    *done = later(*done, forward(pipeline, from, issued, flags));
    return is_renamed(pipeline, executed, from, from->forwardable > issued) ? later(pipeline->renamed, from->data) : *done;
}

// Returns when it has executed. Its line is requested as soon as its address is known.
Moment store(Pipeline *pipeline, const Executed *executed, Moment earliest, Moment address, Moment data) {
    const Instruction *instruction = executed->instruction;
    Memory *memory = &pipeline->memory;
    address = issue_access(pipeline, executed->address_ports, later(earliest, address), 1);
    address = translate(pipeline, executed, executed->store, take_store_queue(pipeline, address));
    Moment issued = later(earliest, data);
    if (executed->data_ports)
        issued = issue_access(pipeline, executed->data_ports, issued, 1);
    memory->latest_filled = fill(pipeline, executed, STORE_MISS, executed->store, address);
    memory->latest = (RecentStore){
        .address = executed->store,
        .code = instruction->address,
        .data = data,
        .forwardable = later(address, issued),
        .address_sources = instruction->address_sources,
        .bytes = instruction->access_bytes,
        .place = pipeline->replayed,
        .number = memory->stores.count,
        .expected_before = memory->expected_stores,
        .is_in_frame = instruction->flags & IS_IN_FRAME,
        .is_vector = instruction->flags & IS_VECTOR,
        .is_indexed = instruction->flags & IS_INDEXED,
        .is_update = instruction->flags & LOADS,
    };
    memory->expected_stores += memory->read_stores[instruction->address % RECENT] == instruction->address;
    return memory->latest.forwardable;
}

// Stores leave the store buffer in order, after they retire.
void commit_store(Pipeline *pipeline, const Executed *executed) {
    Memory *memory = &pipeline->memory;
    uint64_t address = executed->store, block = address / pipeline->core->store_commit_bytes;
    uint32_t bytes = memory->latest.bytes;
    Moment ready = later(pipeline->retired, memory->latest_filled);
    bool may_pair = pipeline->core->commits_any_blocks || block == memory->committed_block;
    bool shares_cycle = memory->commits < pipeline->core->store_commits && may_pair;
    uint32_t block_bytes = pipeline->core->store_commit_bytes;
    bool is_split = address % block_bytes + bytes > block_bytes;
    if (cycle_of(ready) > cycle_of(memory->committed) || !shares_cycle || is_split) {
        Moment next = after(pipeline, memory->committed, 1 + is_split, MEMORY_PORTS);
        memory->committed = later(ready, next);
        memory->commits = 0;
    }
    memory->commits++;
    memory->committed_block = block;
    hold(&memory->stores, memory->latest.committed = memory->committed);
    for (uint64_t word = address / WORD_BYTES; word <= (address + bytes - 1) / WORD_BYTES; word++)
        memory->recent[word % RECENT] = memory->latest;
}

// A `rep` instruction streams its lines, and nothing overtakes it.
Moment move_string(Pipeline *pipeline, const Executed *executed, Moment start) {
    const Core *core = pipeline->core;
    const Events *events = &executed->events;
    Moment moment = start = after(pipeline, start, core->string_cycles, DECODE);
    Level farthest = L1;
    for (Level level = L2; level < LEVELS; level++) {
        moment = after(pipeline, moment, events->lines[level] * core->line_cycles[level], cause_of(level));
        farthest = events->lines[level] ? level : farthest;
    }
    if (farthest != L1)
        moment = after(pipeline, moment, core->load_cycles[farthest], cause_of(farthest));
    return later(moment, after(pipeline, start, events->amounts[STRING_BYTES] / core->string_bytes, MEMORY_PORTS));
}
