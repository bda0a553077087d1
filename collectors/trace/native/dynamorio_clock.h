// The monotonic clocks that a traced program sees. They pass with its steps, and with the host's while it is idle.
#pragma once
#include "pacing.h"

// A thread's own, for the system call under way.
typedef struct {
    long times[4]; // A timespec, or an itimerspec.
    long original;
    int argument; // that points to the times instead of to the original, or 0
} Deadline;

// So that each reading of a clock is a system call.
void hide_vdso(void);
// The kernel keeps the host's time, so it gets a later deadline than the program's.
void postpone_deadline(void *context, const Pace *pace, Deadline *deadline, int number, long arguments[6]);
void restore_deadline(void *context, Deadline *deadline);
// After a system call that succeeded.
void amend_reading(const Pace *pace);
