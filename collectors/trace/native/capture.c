#include "capture.h"

#include "blocks.h"

// These three, and raising a level, need the windows' lock.
static Chunk *new_chunk(void) {
    Chunk *chunk = trace->windows.spare_chunks;
    if (!chunk)
        return trace_allocate(sizeof(Chunk));
    trace->windows.spare_chunks = chunk->next;
    chunk->next = NULL;
    chunk->used = 0;
    return chunk;
}

static void free_tape(Tape tape) {
    if (tape.last) {
        tape.last->next = trace->windows.spare_chunks;
        trace->windows.spare_chunks = tape.first;
    }
}

static Piece *new_piece(void) {
    Piece *piece = trace->windows.spare_pieces;
    if (!piece)
        return trace_allocate(sizeof(Piece));
    trace->windows.spare_pieces = piece->next;
    return piece;
}

// Returns room for so many bytes, or NULL if the trace is void.
static void *tape_extend(Tape *tape, unsigned bytes) {
    if (RARELY(!tape->last || tape->last->used + bytes > CHUNK_BYTES)) {
        if (!trace_lock(&trace->windows_lock))
            return NULL;
        Chunk *chunk = new_chunk();
        trace_unlock(&trace->windows_lock);
        if (!chunk)
            return NULL;
        *(tape->last ? &tape->last->next : &tape->first) = chunk;
        tape->last = chunk;
    }
    tape->last->used += bytes;
    return tape->last->bytes + tape->last->used - bytes;
}

static void raise_level(Phase phase) {
    Windows *all = &trace->windows;
    all->levels[phase]++;
    all->chosen[phase] = 0;
    for (Piece **link = &all->kept, *piece; (piece = *link);) {
        uint64_t distance = units_to_window(piece);
        all->chosen[phase] += piece->phase == phase && !distance;
        if (distance <= WARMING_UNITS || piece->is_open) {
            link = &piece->next;
            continue;
        }
        *link = piece->next;
        free_tape(piece->records);
        free_tape(piece->notes);
        piece->next = all->spare_pieces;
        all->spare_pieces = piece;
    }
}

static uint32_t most_windows(void) {
    uint64_t afforded = trace->is_sampled ? trace->instructions >> AFFORDING_BITS : MOST_WINDOWS;
    return afforded < FEWEST_AFFORDED ? FEWEST_AFFORDED : afforded < MOST_WINDOWS ? afforded : MOST_WINDOWS;
}

// Two scopes need the windows between the marks, so that side gets the larger share.
static void keep_within_bound(void) {
    const uint32_t *chosen = trace->windows.chosen;
    const uint32_t most = most_windows();
    // Windows that would have to make way later are not worth their slices.
    while (trace->is_sampled && trace->has_marks && 2 * chosen[OUTSIDE_MARKS] > most)
        raise_level(OUTSIDE_MARKS);
    while (chosen[OUTSIDE_MARKS] + chosen[BETWEEN_MARKS] > most)
        raise_level(2 * chosen[OUTSIDE_MARKS] > chosen[BETWEEN_MARKS] ? OUTSIDE_MARKS : BETWEEN_MARKS);
}

Plan capture_plan(Thread *thread, Phase phase) {
    Core *core = thread->core;
    uint64_t unit = core->position / UNIT;
    uint32_t level = __atomic_load_n(&trace->windows.levels[phase], __ATOMIC_RELAXED);
    if (core->chosen_unit < unit || core->chosen_level != level) {
        core->chosen_unit = next_chosen(unit, level, core->number);
        core->chosen_level = level;
    }
    uint64_t distance = core->chosen_unit - unit, start = core->chosen_unit * UNIT;
    Slice slice = {WARMING};
    if (distance < 1 << COUNTED_UNIT_BITS)
        slice = (Slice){COUNTED, scrambled(core->chosen_unit << 16 | core->number) % GROUPS,
                        level > COUNTED_UNIT_BITS ? 1u << (level - COUNTED_UNIT_BITS) : 1};
    if (distance <= WARMING_UNITS || thread->piece) // A piece runs to its end, even if it is no longer wanted.
        return (Plan){.stop = (unit + 1) * UNIT, .slice = slice, .is_kept = true, .has_notes = distance <= 1};
    if (distance > LEAD / UNIT)
        return (Plan){.stop = start - LEAD};
    return (Plan){.stop = start - (slice.role == COUNTED ? WARMING_UNITS : (1 << COUNTED_UNIT_BITS) - 1) * UNIT, slice};
}

bool piece_is_over(const Thread *thread, Phase phase) {
    const Piece *piece = thread->piece;
    return piece && (piece->phase != phase || piece->start / UNIT != thread->core->position / UNIT);
}

static void begin_notes(Turn *turn, Piece *piece) {
    take_turn(turn);
    turn->noted = piece;
    for (unsigned machine = 0; machine < trace->machine_count; machine++)
        for (unsigned kind = 0; kind < NOTE_KINDS * LEVELS; kind++)
            turn->string_notes[machine][kind] = NULL;
}

void piece_open(Thread *thread, Phase phase, Plan plan) {
    if (!trace_lock(&trace->windows_lock))
        return;
    Windows *all = &trace->windows;
    Piece *piece = thread->piece = new_piece();
    if (piece) {
        bool follows = thread->closed_at == thread->core->position && thread->closed_phase == phase;
        *piece = (Piece){
            .next = all->kept,
            .before = follows ? thread->closed : NULL,
            .start = thread->core->position,
            .segment = (uint64_t)&thread->turn,
            .core = thread->core->number,
            .thread = thread->number,
            .stack = thread->turn.stack,
            .phase = phase,
            .is_open = true,
            .has_notes = plan.has_notes,
        };
        all->kept = piece;
        all->chosen[phase] += !units_to_window(piece);
        keep_within_bound();
    }
    trace_unlock(&trace->windows_lock);
    if (piece && plan.has_notes)
        begin_notes(&thread->turn, piece);
}

void piece_add(Thread *thread, const uint64_t *records, const uint64_t *end) {
    Piece *piece = thread->piece;
    for (const uint64_t *record = records; record < end; record += words_of(*record)) {
        // Of the records without code that a `rep` may have, one for each round, the first has all that is needed.
        bool is_round = !block_of(*record)->instructions, is_later_round = is_round && thread->is_in_rounds;
        thread->is_in_rounds = is_round;
        unsigned words = piece->has_notes ? words_of(*record) : 1;
        uint64_t *copy = is_later_round ? NULL : tape_extend(&piece->records, 8 * words);
        for (unsigned word = 0; copy && word < words; word++)
            copy[word] = record[word];
        piece->instructions += block_of(*record)->instructions;
    }
}

void piece_close(Thread *thread) {
    Piece *piece = thread->piece;
    if (!piece)
        return;
    if (piece->has_notes)
        take_turn(&thread->turn);
    thread->closed = piece;
    thread->closed_at = thread->core->position;
    thread->closed_phase = piece->phase;
    thread->piece = thread->turn.noted = NULL;
    __atomic_store_n(&piece->is_open, false, __ATOMIC_RELEASE);
}

void add_note(Turn *turn, Note note) {
    Note **latest = &turn->string_notes[__builtin_ctz(note.machines)][note.kind * LEVELS + note.level];
    if (note.site == AT_STRING && *latest && (*latest)->when == note.when &&
        (*latest)->amount <= UINT32_MAX - note.amount) {
        (*latest)->amount += note.amount;
        return;
    }
    Note *added = tape_extend(&turn->noted->notes, sizeof note);
    if (added)
        *added = note;
    if (note.site == AT_STRING)
        *latest = added;
}
