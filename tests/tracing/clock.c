// Prints how many milliseconds something took by the monotonic clock, and then by the calendar's.
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

enum { WAIT_NS = 100 * 1000 * 1000 };

static long now_ns(int clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static struct timespec deadline(int clock) {
    long ns = now_ns(clock) + WAIT_NS;
    return (struct timespec){ns / 1000000000, ns % 1000000000};
}

// 80 million instructions.
static void *work(void *unused) {
    long rounds = 40 * 1000 * 1000;
    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(rounds));
    return unused;
}

static void *fill(void *pipe) {
    static char bytes[1 << 20];
    assert(write(((int *)pipe)[1], bytes, sizeof bytes));
    return NULL;
}

static void *check_order(void *latest) {
    for (int round = 0; round < 2000; round++) {
        long before = __atomic_load_n((long *)latest, __ATOMIC_SEQ_CST), now = now_ns(CLOCK_MONOTONIC);
        assert(now >= before);
        __atomic_store_n((long *)latest, now, __ATOMIC_SEQ_CST);
    }
    return NULL;
}

static void in_four_threads(void *(*task)(void *)) {
    pthread_t threads[4];
    long shared = 0;
    for (int at = 0; at < 4; at++)
        pthread_create(&threads[at], NULL, task, &shared);
    for (int at = 0; at < 4; at++)
        pthread_join(threads[at], NULL);
}

// The kernel leaves a call's arguments in their registers, and programs count on that.
static void wait_on_futex(int clock) {
    const struct timespec until = deadline(clock);
    long result = SYS_futex, request = FUTEX_WAIT_BITSET | (clock == CLOCK_REALTIME ? FUTEX_CLOCK_REALTIME : 0);
    int word = 0;
    register const struct timespec *r10 __asm__("r10") = &until;
    register long r9 __asm__("r9") = -1;
    __asm__ volatile("syscall" : "+a"(result), "+r"(r10) : "D"(&word), "S"(request), "d"(0), "r"(r9) : "rcx", "r11", "memory");
    assert(r10 == &until && result == -ETIMEDOUT);
}

static void run(const char *what) {
    if (!strcmp(what, "work"))
        work(NULL);
    if (!strcmp(what, "threads"))
        in_four_threads(work);
    if (!strcmp(what, "order"))
        in_four_threads(check_order);
    if (!strcmp(what, "futex") || !strcmp(what, "calendar"))
        wait_on_futex(*what == 'f' ? CLOCK_MONOTONIC : CLOCK_REALTIME);
    struct itimerspec timer = {.it_value = deadline(CLOCK_MONOTONIC)};
    if (!strcmp(what, "sleep")) {
        assert(clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, (void *)8, NULL) == EFAULT);
        assert(!clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &timer.it_value, NULL));
    }
    if (!strcmp(what, "timerfd")) {
        long file = timerfd_create(CLOCK_MONOTONIC, 0), expiries;
        assert(!timerfd_settime(file, TFD_TIMER_ABSTIME, &timer, NULL) && read(file, &expiries, 8) == 8);
    }
    if (!strcmp(what, "blocked")) {
        static int ends[2];
        assert(!pipe(ends) && !pthread_create(&(pthread_t){0}, NULL, fill, ends));
        for (long until = now_ns(CLOCK_MONOTONIC) + WAIT_NS, left; (left = until - now_ns(CLOCK_MONOTONIC)) > 0;)
            usleep(left / 1000);
    }
}

int main(int argc, char **argv) {
    work(NULL); // The host's clock is now ahead.
    long own = now_ns(CLOCK_MONOTONIC), calendar = now_ns(CLOCK_REALTIME);
    run(argv[argc - 1]);
    printf("%f %f", (now_ns(CLOCK_MONOTONIC) - own) / 1e6, (now_ns(CLOCK_REALTIME) - calendar) / 1e6);
}
