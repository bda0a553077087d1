// While a mispredicted branch waits for a miss, the core runs down the wrong path. That mostly rejoins the right one,
// and its loads then fetch lines that are soon needed (Mutlu et al., IEEE Transactions on Computers, 2005).
#include "pipeline.h"

enum { LONGEST_DETOUR = 64, STORED_WORDS = 256, NEVER = UINT32_MAX / 2 };

// The cycles from which values are known. One that differs between the two paths never is.
typedef struct {
    uint32_t registers[REGISTERS];
    struct {
        uint64_t address;
        uint32_t ready;
    } stored[STORED_WORDS];
} Known;

// Where the two paths from a branch meet, as places in the stream.
typedef struct {
    uint32_t wrong, wrong_end, right_end;
} Detour;

static uint32_t greater(uint32_t one, uint32_t other) {
    return one > other ? one : other;
}

static uint32_t known_from(const Known *known, Registers registers) {
    uint32_t cycle = 0;
    for (; registers; registers &= registers - 1)
        cycle = greater(cycle, known->registers[__builtin_ctzll(registers)]);
    return cycle;
}

static void note_results(Known *known, const Instruction *instruction, uint64_t store, uint32_t cycle) {
    Registers written = (instruction->destinations | instruction->high_destination) & ~STACK_POINTER;
    for (; written; written &= written - 1)
        known->registers[__builtin_ctzll(written)] = cycle;
    if (instruction->flags & STORES) {
        known->stored[store / 4 % STORED_WORDS].address = store;
        known->stored[store / 4 % STORED_WORDS].ready = cycle;
    }
}

// A trace has no wrong paths. This takes the one that the branch followed when it last went elsewhere.
static bool find_detour(const uint32_t *stream, Window window, uint32_t branch, Detour *found) {
    uint32_t wrong = branch;
    while (wrong > window.first && (stream[wrong - 1] != stream[branch] || stream[wrong] == stream[branch + 1]))
        wrong--;
    for (uint32_t length = 1; wrong > window.first && length < LONGEST_DETOUR; length++)
        for (uint32_t taken = 0; taken <= length; taken++) {
            *found = (Detour){wrong, wrong + taken, branch + 1 + length - taken};
            if (greater(found->wrong_end, found->right_end) < window.end &&
                stream[found->wrong_end] == stream[found->right_end])
                return true;
        }
    return false;
}

static void forget_results(Known *known, const Stream *stream, uint32_t first, uint32_t end) {
    for (uint32_t at = first; at < end; at++)
        note_results(known, &stream->code[stream->stream[at]], stream->stores[at], NEVER);
}

static bool misses_l2(const Event *event) {
    return event->kind == LOAD_MISS && event->level > L2;
}

// Returns the cycle from which the load's value is known.
static uint32_t load_early(Pipeline *pipeline, const Known *known, const Executed *executed, uint32_t at,
                           uint32_t issued) {
    uint32_t *requested = &pipeline->memory.requested_early[at % RING];
    if (has_event(executed, LOAD_MISS) && *requested != at) {
        if (executed->events.levels[LOAD_MISS] == L2)
            return issued + pipeline->core->load_cycles[L2];
        request_load(pipeline, executed, until(pipeline, pipeline->renamed, issued, DRAM));
        *requested = at;
    }
    uint32_t word = executed->load / 4 % STORED_WORDS, hit = issued + pipeline->core->load_cycles[L1];
    if (known->stored[word].address == executed->load)
        return greater(hit, known->stored[word].ready);
    return greater(hit, cycle_of(arrival_of(pipeline, executed->load)));
}

// `event` is the first after the branch's own.
void run_wrong_path(Pipeline *pipeline, const Timing *timings, const Stream *stream, Window window, uint32_t branch,
                    const Event *event) {
    const Core *core = pipeline->core;
    const uint32_t began = cycle_of(pipeline->renamed) + core->dispatch_cycles, resolved = pipeline->front.resolved;
    if (resolved < began + core->load_cycles[L2])
        return;
    uint32_t last_miss = 0;
    for (const Event *each = event; each->at < window.end && each->at - branch < core->window; each++)
        last_miss = misses_l2(each) ? each->at : last_miss;
    if (!last_miss)
        return;
    Known known = {0};
    for (uint32_t each = 0; each < REGISTERS; each++)
        known.registers[each] = cycle_of(pipeline->ready[each]);
    Executed executed = {.events.kinds = 1 << MISPREDICTION};
    for (uint32_t at = branch, slots = 0; at < last_miss && slots < core->window; slots++) {
        if (has_event(&executed, MISPREDICTION)) {
            Detour detour;
            if (!find_detour(stream->stream, window, at, &detour))
                return;
            forget_results(&known, stream, detour.wrong, detour.wrong_end);
            forget_results(&known, stream, at + 1, detour.right_end);
            slots += detour.wrong_end - detour.wrong;
            at = detour.right_end - 1;
        }
        const Instruction *instruction = executed.instruction = &stream->code[stream->stream[++at]];
        uint32_t ready = began + slots / core->width;
        if (ready >= resolved || instruction->flags & (IS_STRING | IS_FENCE))
            return;
        while (event->at < at)
            event++;
        event = gather_events(&executed.events, event, at);
        if (instruction->flags & LOADS) {
            executed.load = stream->loads[at];
            ready = greater(ready, known_from(&known, instruction->address_sources));
            ready = ready < resolved ? load_early(pipeline, &known, &executed, at, ready) : NEVER;
        }
        ready = greater(ready, known_from(&known, instruction->sources));
        ready += instruction->flags & IS_MOVE ? 0 : timings[instruction->timing].latency;
        note_results(&known, instruction, stream->stores[at], ready);
    }
}
