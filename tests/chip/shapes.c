// Usage: shapes SHAPE THREADS. Each shape's work and span are known by construction, in units of one `work(1)`.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_THREADS = 256, TASKS = 96, ROUNDS = 16 };

static long threads, next_task, is_released;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int there[2], back[2];

// A unit is a chain of a million products. Each takes 3 cycles.
static void work(long units) {
    unsigned long value = 3;
    for (long step = 0; step < units * 1000000; step++)
        __asm__ volatile("imul %0, %0" : "+r"(value));
}

static void on_each_thread(void *(*body)(void *), void *(*first)(void *)) {
    pthread_t others[MOST_THREADS];
    for (long at = 1; at < threads; at++)
        pthread_create(&others[at], NULL, body, NULL);
    first(NULL);
    for (long at = 1; at < threads; at++)
        pthread_join(others[at], NULL);
}

static void *equal_share(void *unused) {
    work(TASKS / threads);
    return unused;
}

static void *from_queue(void *unused) {
    while (__atomic_fetch_add(&next_task, 1, __ATOMIC_RELAXED) < TASKS)
        work(1);
    return unused;
}

static void *under_lock(void *unused) {
    pthread_mutex_lock(&lock);
    equal_share(unused);
    pthread_mutex_unlock(&lock);
    return unused;
}

static void *release(void *unused) {
    work(ROUNDS);
    __atomic_store_n(&is_released, 1, __ATOMIC_RELEASE);
    return equal_share(unused);
}

static void *pause_for_release(void *unused) {
    while (!__atomic_load_n(&is_released, __ATOMIC_ACQUIRE))
        __builtin_ia32_pause();
    return equal_share(unused);
}

static void *yield_for_release(void *unused) {
    while (!__atomic_load_n(&is_released, __ATOMIC_ACQUIRE))
        sched_yield();
    return equal_share(unused);
}

static void *with_naps(void *unused) {
    for (int round = 0; round < ROUNDS; round++) {
        work(1);
        usleep(30);
    }
    work(ROUNDS);
    return unused;
}

static void *outlast_naps(void *unused) {
    work(ROUNDS * 3 / 2);
    return unused;
}

static void take_turns(int from, int to, int is_first) {
    int poll = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    epoll_ctl(poll, EPOLL_CTL_ADD, from, &event);
    for (long round = 0, token = 1; round < ROUNDS; round++) {
        if ((round || !is_first) && (epoll_wait(poll, &event, 1, -1) != 1 || read(from, &token, 8) != 8))
            abort();
        work(1);
        if (write(to, &token, 8) != 8)
            abort();
    }
}

static void *serve(void *unused) {
    take_turns(back[0], there[1], 1);
    return unused;
}

static void *answer(void *unused) {
    take_turns(there[0], back[1], 0);
    return unused;
}

int main(int argc, char **argv) {
    const char *shape = argv[argc - 2];
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    threads = atoi(argv[argc - 1]) ?: CPU_COUNT(&cpus);
    printf("%ld\n", threads);
    fflush(stdout);
    if (!strcmp(shape, "static") || !strcmp(shape, "queue")) {
        work(ROUNDS);
        on_each_thread(*shape == 's' ? equal_share : from_queue, *shape == 's' ? equal_share : from_queue);
    } else if (!strcmp(shape, "lock")) {
        on_each_thread(under_lock, under_lock);
    } else if (!strcmp(shape, "pause") || !strcmp(shape, "yield")) {
        on_each_thread(*shape == 'p' ? pause_for_release : yield_for_release, release);
    } else if (!strcmp(shape, "eventfd")) {
        there[0] = there[1] = eventfd(0, 0), back[0] = back[1] = eventfd(0, 0);
        on_each_thread(answer, serve);
    } else if (!strcmp(shape, "pipes") && !pipe(there) && !pipe(back)) {
        if (!fork())
            return answer(NULL) != NULL;
        serve(NULL);
        wait(NULL);
    } else if (!strcmp(shape, "processes")) {
        for (long at = 0; at < threads; at++)
            if (!fork())
                return equal_share(NULL) != NULL;
        while (wait(NULL) > 0) {
        }
        work(ROUNDS);
    } else if (!strcmp(shape, "naps")) {
        on_each_thread(outlast_naps, with_naps);
    } else if (!strcmp(shape, "sleep")) {
        work(ROUNDS);
        usleep(200000);
        work(ROUNDS);
    }
}
