#include "turn.h"

// Threads that are not waiting in the kernel advance side by side, as many as there are workers.
static uint64_t steps_of(const Turn *turn) {
    uint64_t copied = turn->string_bytes[turn->string_bytes[STORE] > turn->string_bytes[LOAD]];
    uint32_t running = trace->running < trace->workers ? trace->running : trace->workers;
    return (turn->instructions + copied / STRING_BYTES_PER_STEP) / (running ? running : 1);
}

static void advance_clock(Turn *turn) {
    uint64_t steps = steps_of(turn);
    trace->instructions += turn->instructions;
    timeline_add(&trace->whole, steps, turn->traffic, trace->machine_count);
    if (turn->counts == &trace->counts[BETWEEN_MARKS])
        timeline_add(&trace->region, steps, turn->traffic, trace->machine_count);
    turn->counts->string_bytes[LOAD] += turn->string_bytes[LOAD];
    turn->counts->string_bytes[STORE] += turn->string_bytes[STORE];
    if (turn->slice.role == COUNTED) {
        turn->counts->slice_instructions[turn->slice.group] += turn->instructions * turn->slice.weight;
        turn->counts->unweighted_slice_instructions += turn->instructions;
    }
}

// The curve sees the data that the first machine's L1 misses.
static void play_curve(const Turn *turn) {
    unsigned bits = CURVE_SAMPLING_BITS - (trace->is_sampled ? PAGE_SAMPLING_BITS : 0);
    for (const Event *event = turn->events[0]; event < turn->events[0] + turn->event_counts[0]; event++)
        if (curve_samples(event->line, bits) & (event->kind <= STORE))
            turn->counts->curve_hits[curve_use(&trace->curve, event->line)]++;
}

void turn_charge_to(Turn *turn, uint32_t stack) {
    turn->stack = stack;
    bool is_full = false;
    for (unsigned machine = 0; machine < trace->machine_count; machine++) {
        turn->events[machine][turn->event_counts[machine]++] = (Event){.block = stack, .kind = NEW_STACK};
        is_full |= turn->event_counts[machine] >= TURN_EVENTS;
    }
    if (is_full)
        take_turn(turn);
}

void take_turn(Turn *turn) {
    if (turn->counts && trace_lock(&trace->lock)) {
        for (unsigned machine = 0; machine < trace->machine_count; machine++)
            hierarchy_play(turn, machine);
        play_curve(turn);
        for (const Tally *tally = turn->tallies; tally < turn->tallies + turn->tally_count; tally++) {
            if (trace->is_sampled && is_counted_by_pages(turn->core, tally))
                continue;
            uint64_t *of_block = counts_of_block(turn->counts, tally->block, tally->column / MACHINE_COLUMNS);
            of_block[tally->column % MACHINE_COLUMNS] += turn->slice.weight;
            counts_of_stack(turn->counts, tally->stack)[tally->column] += turn->slice.weight;
            turn->counts->groups[tally->column][turn->slice.group] += turn->slice.weight;
        }
        advance_clock(turn);
        trace_unlock(&trace->lock);
    }
    turn->instructions = turn->string_bytes[LOAD] = turn->string_bytes[STORE] = turn->tally_count = 0;
    turn->first_stack = turn->stack;
    for (unsigned machine = 0; machine < trace->machine_count; machine++) {
        turn->traffic[machine] = (Traffic){0};
        turn->event_counts[machine] = 0;
    }
}
