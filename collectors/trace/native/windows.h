// Windows of the real instruction stream. docs/tracing.md explains the sample.
//
// A core's stream is cut into units. At sampling level L, one unit of each 2^L neighbours is chosen, and it is one of
// those that level L - 1 chose. So when too many have been kept, the level rises and half of them are dropped.
#pragma once
#include "machines.h"

enum { UNIT_BITS = 12, UNIT = 1 << UNIT_BITS, MOST_WINDOWS = 768 };
// A sampled trace can afford a window for every so many instructions, within these bounds.
enum { FEWEST_AFFORDED = 384, AFFORDING_BITS = 25 };
// Before a chosen unit: the units whose code is kept, the instructions that are replayed, and the instructions that
// warm what is simulated only for windows.
enum { WARMING_UNITS = 3, REPLAYED_BEFORE = 1024, LEAD = 1 << 18 };
enum { COUNTED_UNIT_BITS = 4 }; // of a slice, which ends with its window

// As in windows.py.
typedef enum { FROM_L1, FROM_L2, FROM_LLC, FROM_MEMORY, LEVELS } Level;
typedef enum { EVENT_KIND_NAMES, NOTE_KINDS } NoteKind; // The compiler is given its names.
typedef enum { OF_DIRECTION, OF_TARGET, OF_RETURN } Misprediction;

// Which instruction a note is about. The first three are the record's first to load, store or lie in the note's line.
typedef enum { AT_LOAD, AT_STORE, AT_FETCH, AT_STRING, AT_BRANCH_BEFORE } Site;

typedef struct {
    uint32_t when; // the core's position at the start of a record
    uint32_t line, amount;
    uint16_t machines;
    uint8_t kind, level : 4, site : 4;
} Note;

enum { CHUNK_BYTES = 8192 - 16 };

typedef struct Chunk {
    struct Chunk *next;
    uint64_t used;
    char bytes[CHUNK_BYTES];
} Chunk;

typedef struct {
    Chunk *first, *last;
} Tape;

// The records of one thread that start in one unit, on one side of the marks.
typedef struct Piece {
    struct Piece *next;
    const struct Piece *before; // in the stream. It lives as long as a window needs it.
    uint64_t start, segment;
    uint32_t core, thread, stack, phase, instructions;
    bool is_open, has_notes;
    Tape records, notes;
} Piece;

typedef struct {
    uint32_t levels[2], chosen[2]; // by phase
    Piece *kept, *spare_pieces;
    Chunk *spare_chunks;
} Windows;

// Each group chooses one of its halves by chance, so that no choice keeps step with a loop.
static inline uint64_t chosen_in_group(uint64_t group, unsigned level, uint32_t core) {
    for (; level; level--)
        group = 2 * group + (scrambled(scrambled(group << 16 | core << 6 | level) + 1) & 1);
    return group;
}

// The first chosen unit from this one on.
static inline uint64_t next_chosen(uint64_t unit, unsigned level, uint32_t core) {
    uint64_t chosen = chosen_in_group(unit >> level, level, core);
    return chosen >= unit ? chosen : chosen_in_group((unit >> level) + 1, level, core);
}
