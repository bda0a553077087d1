// Branch prediction, instruction fetch, the micro-op cache and the decoders.
#include "pipeline.h"

#include <string.h>

enum { MOST_DECODED_UOPS = 4, MICROCODE_WIDTH = 4, INSTRUCTION_QUEUE = 25 };

// A set with a free way has not been warmed enough to tell, and the line is then taken to have been there.
static bool look_up(FrontEnd *front, const Core *core, uint64_t address) {
    uint64_t *set = &front->uop_cache[address / core->uop_cache_region % core->uop_cache_sets * core->uop_cache_ways];
    uint32_t way = 0;
    while (way + 1 < core->uop_cache_ways && set[way] && set[way] != address)
        way++;
    bool hits = set[way] == address || !set[way];
    memmove(set + 1, set, way * sizeof *set);
    set[0] = address;
    return hits;
}

// A line of the micro-op cache holds consecutive instructions. The decoders fill it, and hand back to it only at
// a branch's target.
static void choose_source(FrontEnd *front, const Core *core, const Instruction *instruction, uint32_t slots) {
    uint64_t address = instruction->address;
    uint32_t room = slots + !!(instruction->flags & HAS_LONG_IMMEDIATE);
    bool is_target = address != front->next_address;
    bool leaves_region = address / core->uop_cache_region != front->address / core->uop_cache_region;
    if (!core->uop_cache_sets) {
        front->is_decoding = true;
    } else if (is_target || room > front->line_room || (leaves_region && !core->uop_lines_span)) {
        front->is_decoding = !look_up(front, core, address) || (front->is_decoding && !is_target);
        front->line_room = core->uop_cache_line;
    }
    front->line_room -= room < front->line_room ? room : front->line_room;
    front->address = address;
    front->next_address = address + instruction->length;
}

void warm_uop_cache(Pipeline *pipeline, const Instruction *instruction, uint32_t slots) {
    choose_source(&pipeline->front, pipeline->core, instruction, slots);
}

static void wait_for(FrontEnd *front, Moment moment) {
    if (cycle_of(moment) > cycle_of(front->delivered)) {
        front->delivered = moment;
        front->uops = front->instructions = front->taken = 0;
    }
}

// The predictor runs ahead of fetch by up to the fetch queue, and lines are requested as it names them.
static void predict_line(Pipeline *pipeline, bool is_taken) {
    FrontEnd *front = &pipeline->front;
    hold(&front->fetch_queue, front->delivered);
    if (!is_taken || ++front->predicted_taken >= pipeline->core->taken_branches) {
        front->predicted = after(pipeline, front->predicted, 1, DECODE);
        front->predicted_taken = 0;
    }
    front->predicted = later(front->predicted, has_room(&front->fetch_queue, pipeline->core->fetch_queue));
    wait_for(front, front->predicted);
}

// Returns when the instruction's bytes are at hand.
static Moment fetch(Pipeline *pipeline, const Executed *executed) {
    const Core *core = pipeline->core;
    FrontEnd *front = &pipeline->front;
    if (has_event(executed, ITLB_MISS))
        front->predicted = after(pipeline, front->predicted, core->tlb_cycles[executed->events.levels[ITLB_MISS]], TLB);
    if (!has_event(executed, FETCH_MISS))
        return front->predicted;
    front->is_decoding = true;
    uint32_t cycles = core->load_cycles[executed->events.levels[FETCH_MISS]] + core->fetch_miss_cycles;
    cycles -= cycles > core->load_cycles[L1] ? core->load_cycles[L1] : 0;
    Moment in_turn = after(pipeline, front->line_fetched, core->fetch_line_cycles, INSTRUCTION_FETCH);
    return front->line_fetched = later(in_turn, after(pipeline, front->predicted, cycles, INSTRUCTION_FETCH));
}

// Finds the lengths of the instructions that end in one aligned block a cycle, ahead of the decoders.
static Moment predecode(Pipeline *pipeline, Moment fetched, bool begins_block) {
    FrontEnd *front = &pipeline->front;
    Moment moment = front->predecoded;
    if (begins_block || front->marked > pipeline->core->decode_width)
        moment = after(pipeline, moment, 1, DECODE);
    moment = later(later(moment, fetched), has_room(&front->instruction_queue, INSTRUCTION_QUEUE));
    front->marked = cycle_of(moment) > cycle_of(front->predecoded) ? 1 : front->marked + 1;
    return front->predecoded = moment;
}

static bool fits_in_cycle(const FrontEnd *front, const Core *core, const Executed *executed) {
    if (front->taken >= (front->is_decoding ? 1 : core->taken_branches))
        return false;
    if (!front->is_decoding)
        return front->uops < core->uop_cache_width;
    if (front->instructions >= core->decode_width)
        return false;
    // Only the first decoder expands an instruction, and together they give one uop more than there are of them.
    bool is_simple = executed->decoded_slots == 1 && front->uops <= core->decode_width;
    return !core->has_one_complex_decoder || !front->uops || is_simple;
}

// Only the decoders can tell that a branch which the target buffers lack is one.
static void miss_btb(Pipeline *pipeline, Level level) {
    FrontEnd *front = &pipeline->front;
    Moment noticed = level == MEMORY ? front->delivered : front->predicted;
    front->predicted = after(pipeline, noticed, pipeline->core->btb_cycles[level], INSTRUCTION_FETCH);
}

// Notes where an indirect branch went. The target buffer holds one target, and a slower predictor chooses among more.
bool has_many_targets(Pipeline *pipeline, const Instruction *instruction, const Instruction *next) {
    if (!(instruction->flags & IS_INDIRECT))
        return false;
    IndirectBranch *known = &pipeline->front.indirect[instruction->address % RECENT];
    if (known->address != instruction->address)
        *known = (IndirectBranch){instruction->address, next->address, false};
    return known->is_varied |= known->target != next->address;
}

static uint32_t bubbles_after(const Core *core, const Executed *executed) {
    if (executed->has_many_targets && core->target_bubbles)
        return core->target_bubbles;
    return executed->instruction->flags & IS_CALL_OR_RETURN ? core->call_bubbles : 0;
}

// Microcode saves them before SSE may write a register, and restores them for AVX. That may come after the window has
// ended, so both are charged here.
static void await_upper_halves(Pipeline *pipeline, uint32_t flags) {
    UpperHalves *halves = &pipeline->front.upper_halves;
    if (flags & WRITES_BY_SSE && *halves == IN_USE && pipeline->core->sse_transition_cycles) {
        wait_for(&pipeline->front, after(pipeline, pipeline->retired, pipeline->core->sse_transition_cycles, DECODE));
        *halves = SAVED;
    } else if (flags & CLEARS_UPPER) {
        *halves = CLEAR;
    } else if (flags & WRITES_UPPER || (flags & WRITES_BY_AVX && *halves == SAVED)) {
        *halves = IN_USE;
    }
}

Moment deliver(Pipeline *pipeline, const Executed *executed) {
    const Core *core = pipeline->core;
    const Instruction *instruction = executed->instruction;
    FrontEnd *front = &pipeline->front;
    bool is_target = instruction->address != front->next_address, was_decoding = front->is_decoding;
    uint64_t last_end = front->next_address;
    if (front->resteered) {
        wait_for(front, front->predicted = front->resteered);
        front->resteered = 0;
        was_decoding = !core->uop_cache_sets; // The longer way through the decoders has to fill again.
    } else if (is_target || instruction->address / LINE_BYTES != front->address / LINE_BYTES) {
        front->taken += is_target;
        predict_line(pipeline, is_target);
    }
    choose_source(front, core, instruction, executed->decoded_slots);
    Moment fetched = fetch(pipeline, executed);
    if (front->is_decoding && !was_decoding)
        fetched = after(pipeline, later(fetched, front->delivered), 1 + core->decode_switch_cycles, DECODE);
    if (front->is_decoding) {
        bool ends_in_next_block = (front->next_address - 1) / core->decode_bytes != (last_end - 1) / core->decode_bytes;
        fetched = predecode(pipeline, fetched, is_target || ends_in_next_block);
    }
    wait_for(front, later(fetched, has_room(&front->uop_queue, core->uop_queue)));
    bool is_separate = !executed->is_fused || (front->is_decoding && instruction->flags & IS_COPY);
    if (is_separate && !fits_in_cycle(front, core, executed))
        wait_for(front, after(pipeline, front->delivered, 1, DECODE));
    if (executed->decoded_slots > MOST_DECODED_UOPS) {
        uint32_t cycles = core->microcode_cycles + executed->decoded_slots / MICROCODE_WIDTH;
        wait_for(front, after(pipeline, front->delivered, cycles, DECODE));
    }
    await_upper_halves(pipeline, instruction->flags);
    front->uops += executed->decoded_slots;
    front->instructions += is_separate;
    if (front->is_decoding)
        hold(&front->instruction_queue, front->delivered);
    if (has_event(executed, BTB_MISS))
        miss_btb(pipeline, executed->events.levels[BTB_MISS]);
    else
        front->predicted = after(pipeline, front->predicted, bubbles_after(core, executed), INSTRUCTION_FETCH);
    return front->delivered;
}

// `mispredict_cycles` is what a branch costs that resolves as soon as it can.
void resteer(Pipeline *pipeline, Moment resolved) {
    const Core *core = pipeline->core;
    uint32_t in_back_end = core->dispatch_cycles + 1;
    uint32_t refill = core->mispredict_cycles > in_back_end ? core->mispredict_cycles - in_back_end : 0;
    pipeline->front.resteered = after(pipeline, resolved, refill, MISPREDICTIONS);
    pipeline->front.is_recovering = true;
    pipeline->front.resolved = cycle_of(resolved);
    pipeline->front.recovered = cycle_of(resolved) + (core->recovery_cycles < refill ? core->recovery_cycles : refill);
}
