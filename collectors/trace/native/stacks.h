// Call stacks. After every few records the engine shows the thread's registers, the stack is followed by
// its frame pointers, and all that the thread does until the next look is charged to that stack.
#pragma once
#include "system.h"

enum { MAX_STACKS = 1 << 22, MAX_FRAMES = 1 << 27, MAX_SAMPLES = 1 << 24, MAX_MAPS_BYTES = 1 << 30 };
enum { STACK_HASH_BITS = 20, DEEPEST_STACK = 127, NO_FRAMES = 1 }; // Stack 0 stands for none, and stack 1 is empty.

typedef struct {
    uint64_t digest, instructions[2], string_bytes[2], slice_instructions[2]; // by phase
    uint32_t next_in_bucket, space, first_frame, depth;
    uint32_t is_charged[2];
} Stack;

// How often an instruction that was picked at random lay in this block, under this stack.
typedef struct {
    uint32_t next_in_bucket, stack, block, counts[2];
} Sample;

typedef struct {
    uint64_t looks[2]; // by phase
    uint32_t stack_count, frame_count, sample_count, maps_bytes;
    uint32_t stack_buckets[1 << STACK_HASH_BITS], sample_buckets[1 << STACK_HASH_BITS];
    Stack stacks[MAX_STACKS];
    uint64_t frames[MAX_FRAMES]; // of each stack, the innermost first
    Sample samples[MAX_SAMPLES];
    char maps[MAX_MAPS_BYTES]; // for each address space a line "space NUMBER PID", then its /proc/self/maps
} Stacks;
