// What a thread does when its L1 index has no answer. It needs no lock: another core's L1 is changed only by storing
// single words, and if its thread runs at that moment, either order of the two is a possible one.
#pragma once
#include "turn.h"

// What a pass over the records feeds: all of a full trace, or one of a sampled trace's two samples.
typedef enum { EVERYTHING, SAMPLED_PAGES, SLICE } Feed;

// Folds all address spaces into 128 GiB, so that a vector holds eight tags. Neighbours stay neighbours.
ALWAYS_INLINE Line folded(const Turn *turn, uint64_t line) {
    return (line + (((line >> 31) * 0x9e3779b1u + turn->space) << FOLD_BITS)) & INT32_MAX;
}

void look_in_l1(Turn *turn, Level1 *level, uint64_t line, Demand demand, uint32_t block, uint32_t now, Feed feed);

ALWAYS_INLINE void tally(Turn *turn, unsigned column, uint32_t block, Line line, Feed feed) {
    if (feed == SAMPLED_PAGES || (feed == SLICE && turn->slice.role != COUNTED))
        return;
    turn->tallies[turn->tally_count++] = (Tally){block, turn->stack, column, line};
    if (RARELY(turn->tally_count == TURN_EVENTS))
        take_turn(turn);
}
