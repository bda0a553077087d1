// Keeps the tables of stacks.h.
#pragma once
#include "threads.h"

typedef struct {
    uint64_t address; // of an instruction in the running function
    uint64_t stack_pointer, frame_pointer;
    bool is_returning; // so that its frame is gone, and the return address is on top
    bool (*is_readable)(uint64_t address);
} Look;

// On this side of the marks. A sampled trace needs fewer, so each of its looks counts as eight.
static inline uint64_t looks_so_far(void) {
    return trace->stacks.looks[trace->phase] << (trace->is_sampled ? 3 : 0);
}

// How many bytes of records lie before the next look. The more there have been, the fewer are needed.
static inline unsigned bytes_between_looks(void) {
    unsigned bytes = looks_so_far() >> 17 ? RECORD_BYTES : looks_so_far() >> 16 ? RECORD_BYTES / 4 : RECORD_BYTES / 16;
    return trace->machine_count ? bytes : bytes / 2;
}

// Nearly every look in a runtime's start finds a new stack, and each takes a kilobyte. So a long start skips most.
static inline bool is_look_due(Thread *thread) {
    return !trace->has_marks || trace->phase == BETWEEN_MARKS || !(looks_so_far() >> 18) || !(++thread->drains % 8);
}

// Charges what follows to the stack.
void look_at_stack(Thread *thread, Look look);
// How many instructions may run before the one whose form is sampled.
uint64_t until_sample(Thread *thread);
// The thread has run so many more. If that one is among them, it lay in the last block.
void sample_last_block(Thread *thread, uint64_t instructions, Phase phase);
// Charges what the thread has just run to its stack. The simulator charges the misses.
void charge_instructions(Thread *thread, uint64_t instructions, Phase phase);
void keep_memory_map(uint32_t space, int32_t process);
