// What a sampled trace looks at. docs/tracing.md explains both samples.
#pragma once
#include "cache.h"

enum { PAGE_SAMPLING_BITS = PAGE_GROUP_BITS, PAGE_SAMPLING = 1 << PAGE_SAMPLING_BITS };
enum { GROUP_BITS = 5, GROUPS = 1 << GROUP_BITS }; // The sample is dealt into groups, whose spread gives its error.

// One page of each PAGE_SAMPLING neighbours. sifting.c has the same for vectors.
ALWAYS_INLINE bool is_sampled_page(uint64_t page) {
    return page % PAGE_SAMPLING == hash_of_group(page);
}

// With the other pages left out, memory and every cache are smaller by the same factor.
ALWAYS_INLINE uint64_t miniature_line(uint64_t line) {
    return line / LINES_PER_PAGE / PAGE_SAMPLING * LINES_PER_PAGE + line % LINES_PER_PAGE;
}

// The lead to each window is a slice. Its first part warms the predictor and the L1s, and the rest is counted.
typedef enum { SKIPPED, WARMING, COUNTED } SliceRole;

typedef struct {
    SliceRole role;
    uint32_t group, weight; // The sparser the windows are by then, the more each stands for.
} Slice;
