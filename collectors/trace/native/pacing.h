// Each thread has a clock that counts its steps, and none may run far ahead of another that could run.
// So a runtime deals out work as it would with a core for each thread, whatever the host's scheduler does.
#pragma once
#include "system.h"

enum { MAX_MEMBERS = 2048, MAX_SEGMENTS = 1 << 25, NO_THREAD = -1, SIGNAL_BITS = 12, WATCH_BITS = 10 };

// As in thread_record.py.
typedef enum { NO_WAIT, FOR_START, FOR_FUTEX, FOR_POLL, FOR_PIPE, FOR_EXIT, FOR_TIMER, FOR_OTHER } Wait;

// A thread's work from `start` on, with the wait that came before it.
typedef struct {
    uint64_t start;
    uint32_t steps, stack;
    int32_t thread, waker;
    uint32_t idle_us; // of a timer's wait, while no thread could run
    uint8_t wait, phase;
    bool is_spinning;
} Segment;

// The first three hold the others back. One that is adrift is blocked where no wait was expected.
typedef enum { RUNNING, UNBORN, WOKEN, ASLEEP, ADRIFT, GONE } Standing;

// What a thread waits on, or signals. 0 is none.
typedef uint64_t Channel;

// What the other threads know of one.
typedef struct {
    uint64_t clock, queued; // The second orders the sleepers.
    Channel channel, exit_channel;
    int32_t task, process, waker;
    Standing standing;
} Member;

typedef struct {
    Channel channel;
    uint64_t clock;
    int32_t thread;
} Signal;

typedef struct {
    Channel watched, by;
} Watch;

typedef struct {
    uint64_t horizon, latest, last_wake, queue_length;
    uint64_t idle_ns, idle_since_ns;
    uint64_t shown; // the latest clock that the program has read
    uint32_t round, held, member_count, segment_count;
    Member members[MAX_MEMBERS];
    Signal signals[1 << SIGNAL_BITS]; // the latest on each channel
    Watch watches[1 << WATCH_BITS];   // of epoll
    Segment segments[MAX_SEGMENTS];
} Pacing;

// A thread's own. It starts as zeros.
typedef struct {
    Member *member;
    int32_t task;
    Segment open, *last;
    uint64_t clock, yielded_at, phase_began;
    // Of the system call under way.
    bool is_in_call; // The engine may then make other threads wait for this one, so it is not held.
    long number, arguments[6];
    Wait wait;
    Member *child;
    uint64_t entered_ns, idle_ns_before, slowest_before;
} Pace;

// Without this, threads have clocks but are never held: an engine that runs one at a time would stall.
void pacing_hold_threads(void);

void pace_begin(Pace *pace, int32_t thread);
// It may sleep, so the thread must hold no lock.
void pace_ran(Pace *pace, uint64_t steps, uint32_t stack, unsigned phase);
void pace_yielded(Pace *pace);
void pace_end(Pace *pace);
void pace_end_process(Pace *pace);

// A thread that is about to be made, or a program about to be executed, starts at this thread's clock.
Member *pace_expect_thread(Pace *pace);
void pace_cancel_thread(Member *expected);

void pace_signal(Pace *pace, Channel channel, long most_woken);
void pace_sleep(Pace *pace, Channel channel, Channel exit_channel);
// A short sleep beside other threads' work passes on the thread's own clock, whenever the host ends it. For any other,
// this returns false.
bool pace_nap(Pace *pace, uint64_t ns);
// Why a sleep ended, as far as the system call's result tells.
typedef enum { AT_ONCE, SIGNALLED, TIMED_OUT_WAITING } Awakening;
void pace_wake(Pace *pace, Wait wait, Awakening awakening, uint64_t most_idle_ns);
// It did not have to wait, but what it found may have been left there at a later time on another clock.
void pace_receive(Pace *pace, Wait wait, Channel channel);

// Since the trace began, as the program sees it. It never goes back, in any thread.
uint64_t pace_elapsed_ns(const Pace *pace);
// The host's.
uint64_t time_ns(int clock);
