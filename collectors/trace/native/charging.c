#include "charging.h"

#include <asm/unistd.h>

#include "blocks.h"

enum { LARGEST_FRAME = 1 << 26, SEARCHED_BYTES = 512, BELIEVED_CHAIN = 6, LONGEST_HEADING = 64 };
enum { WHOLE_CHAIN = 2, NEARBY_CODE = 1 << 26 };

static bool read_word(const Look *look, uint64_t *readable_page, uint64_t address, uint64_t *word) {
    if (address % 8 || (address >> PAGE_BITS != *readable_page && !look->is_readable(address)))
        return false;
    *readable_page = address >> PAGE_BITS;
    *word = *(const uint64_t *)address;
    return true;
}

// Returns how many callers it found. Each goes by the last byte of its call, since the return address may lie in the
// next function.
static unsigned follow_chain(const Look *look, uint64_t lowest, uint64_t frame, uint64_t *callers, unsigned most) {
    uint64_t page = UINT64_MAX, back;
    unsigned depth = 0;
    while (depth < most && frame - lowest < LARGEST_FRAME && read_word(look, &page, frame + 8, &back) && back) {
        callers[depth++] = back - 1;
        lowest = frame + 16;
        if (!read_word(look, &page, frame, &frame))
            break;
    }
    return depth;
}

// The outermost frame of a goroutine, whose stack may be short, has saved no frame pointer.
static bool ends_at_root(const Look *look, uint64_t frame, unsigned depth) {
    uint64_t page = UINT64_MAX;
    while (depth-- && read_word(look, &page, frame, &frame)) {
    }
    return !frame;
}

// The C library and some assembly use the frame pointer for other things, but have saved it nearby. Only a long or a
// whole chain is believed.
static unsigned follow_saved_chain(const Look *look, uint64_t *callers, unsigned most) {
    uint64_t page = UINT64_MAX, saved, back;
    for (uint64_t at = look->stack_pointer;
         at < look->stack_pointer + SEARCHED_BYTES && read_word(look, &page, at, &saved); at += 8) {
        unsigned depth = follow_chain(look, at + 8, saved, callers, most);
        if (depth >= BELIEVED_CHAIN || (depth >= WHOLE_CHAIN && ends_at_root(look, saved, depth))) {
            // A function that saved it first of all has its own return address just above.
            bool is_frame = read_word(look, &page, at + 8, &back) && back - callers[0] + NEARBY_CODE < 2 * NEARBY_CODE;
            return is_frame ? follow_chain(look, at, at, callers, most) : depth;
        }
    }
    return follow_chain(look, look->stack_pointer, look->frame_pointer, callers, most);
}

static unsigned follow_frames(const Look *look, uint64_t *frames) {
    uint64_t page = UINT64_MAX, back;
    unsigned depth = 0;
    frames[depth++] = look->address;
    if (look->is_returning && read_word(look, &page, look->stack_pointer, &back))
        frames[depth++] = back - 1;
    unsigned callers =
        follow_chain(look, look->stack_pointer, look->frame_pointer, frames + depth, DEEPEST_STACK - depth);
    return depth + (callers > 1 ? callers : follow_saved_chain(look, frames + depth, DEEPEST_STACK - depth));
}

static uint32_t add_stack(Stack stack, const uint64_t *frames) {
    Stacks *all = &trace->stacks;
    if (all->stack_count == MAX_STACKS || all->frame_count + stack.depth > MAX_FRAMES) {
        trace->fault = TOO_MANY_STACKS;
        return NO_FRAMES;
    }
    stack.first_frame = all->frame_count;
    for (unsigned at = 0; at < stack.depth; at++)
        all->frames[all->frame_count++] = frames[at];
    all->stacks[all->stack_count] = stack;
    return all->stack_count++;
}

static uint32_t stack_seen(const Thread *thread, Look look) {
    Stacks *all = &trace->stacks;
    uint64_t frames[DEEPEST_STACK], digest = thread->turn.space;
    unsigned depth = follow_frames(&look, frames);
    for (unsigned at = 0; at < depth; at++)
        digest = scrambled(digest) + frames[at];
    uint32_t *bucket = &all->stack_buckets[hash_to(digest, STACK_HASH_BITS)];
    if (!trace_lock(&trace->stacks_lock))
        return NO_FRAMES;
    all->looks[trace->phase]++;
    uint32_t number = *bucket;
    while (number && all->stacks[number].digest != digest)
        number = all->stacks[number].next_in_bucket;
    Stack stack = {.digest = digest, .next_in_bucket = *bucket, .space = thread->turn.space, .depth = depth};
    if (!number)
        *bucket = number = add_stack(stack, frames);
    trace_unlock(&trace->stacks_lock);
    return number;
}

void look_at_stack(Thread *thread, Look look) {
    turn_charge_to(&thread->turn, stack_seen(thread, look));
}

static void add_sample(uint32_t stack, uint32_t block, Phase phase) {
    Stacks *all = &trace->stacks;
    uint32_t *bucket = &all->sample_buckets[hash_to(scrambled(stack) + block, STACK_HASH_BITS)];
    if (!trace_lock(&trace->stacks_lock))
        return;
    uint32_t number = *bucket;
    while (number && (all->samples[number].stack != stack || all->samples[number].block != block))
        number = all->samples[number].next_in_bucket;
    if (!number && all->sample_count == MAX_SAMPLES) {
        trace->fault = TOO_MANY_STACKS;
    } else if (!number) {
        all->samples[number = all->sample_count++] = (Sample){*bucket, stack, block, {0}};
        *bucket = number;
    }
    all->samples[number].counts[phase]++;
    trace_unlock(&trace->stacks_lock);
}

// Gaps of one length could keep step with a loop.
static uint64_t next_gap(Thread *thread) {
    return 1 + scrambled(++thread->sample_count + (uint64_t)thread) % (trace->is_sampled ? 1 << 17 : 1 << 15);
}

uint64_t until_sample(Thread *thread) {
    return thread->until_sample ? thread->until_sample : (thread->until_sample = next_gap(thread));
}

void sample_last_block(Thread *thread, uint64_t instructions, Phase phase) {
    uint64_t due = thread->until_sample;
    for (; due <= instructions; due += next_gap(thread))
        add_sample(thread->turn.stack, thread->last_block, phase);
    thread->until_sample = due - instructions;
}

void charge_instructions(Thread *thread, uint64_t instructions, Phase phase) {
    Turn *turn = &thread->turn;
    Stack *stack = &trace->stacks.stacks[turn->stack];
    stack->is_charged[phase] = true;
    __atomic_add_fetch(&stack->instructions[phase], instructions, __ATOMIC_RELAXED);
    if (turn->slice.role == COUNTED)
        __atomic_add_fetch(&stack->slice_instructions[phase], instructions * turn->slice.weight, __ATOMIC_RELAXED);
    if (turn->moved_bytes)
        __atomic_add_fetch(&stack->string_bytes[phase], turn->moved_bytes, __ATOMIC_RELAXED);
    turn->moved_bytes = 0;
}

static void append_text(const char *text) {
    while (*text)
        trace->stacks.maps[trace->stacks.maps_bytes++] = *text++;
}

static void append_number(uint32_t number) {
    if (number >= 10)
        append_number(number / 10);
    append_text((const char[]){'0' + number % 10, 0});
}

void keep_memory_map(uint32_t space, int32_t process) {
    Stacks *all = &trace->stacks;
    if (!trace_lock(&trace->stacks_lock))
        return;
    append_text("\nspace ");
    append_number(space);
    append_text(" ");
    append_number(process);
    append_text("\n");
    long file = system_call(__NR_open, (long)"/proc/self/maps", 0, 0, 0, 0, 0), room, got;
    while ((room = MAX_MAPS_BYTES - LONGEST_HEADING - (long)all->maps_bytes) > 0 &&
           (got = system_call(__NR_read, file, (long)(all->maps + all->maps_bytes), room, 0, 0, 0)) > 0)
        all->maps_bytes += got;
    if (room <= 0)
        trace->fault = TOO_MANY_STACKS;
    system_call(__NR_close, file, 0, 0, 0, 0, 0);
    trace_unlock(&trace->stacks_lock);
}
