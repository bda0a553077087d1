// Runs a command only while its cores have no busy SMT sibling, which a guest cannot see or keep away.
// Every millisecond this takes each CPU for two short bursts. A chain of additions gives the clock, and no-ops give
// the rate of dispatch, of which a sibling takes its part. While that is low on any CPU, the command is stopped.
// Usage: probed FILE WIDTH COMMAND..., pinned to CPUs whose cores dispatch WIDTH no-ops in a cycle.
// FILE gets a line for each stop, with its beginning and its end. The last line has the command's user seconds, their
// mean GHz, the share of its turns at whose end the core was shared, and the share of their time that the bursts took.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { CHAIN = 100, CHAIN_TURNS = 100, NOPS = 240, NOP_TURNS = 250, TURN_US = 1000 };
enum { CALM_PROBES = 20, LOOK_PROBES = 4000 }; // in a row, after which it goes on; in a look at the neighbours
enum { PATIENCE_S = 1800 };                    // After this it runs anyway, since a sibling may never pause.
static const double WHOLE = 0.9;               // of the width

static double ns_of(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static double now_ns(void) {
    return ns_of(CLOCK_MONOTONIC);
}

static __attribute__((noinline)) double chain_ns(int turns) {
    unsigned long sum = 0;
    double start = now_ns();
    for (int turn = 0; turn < turns; turn++)
        __asm__ volatile(".rept %c2\n\tadd %1, %0\n\t.endr" : "+r"(sum) : "r"(1UL), "i"(CHAIN));
    return now_ns() - start;
}

// Where the loop starts in a line decides whether it reaches the whole width.
#define NOPS_NS(name, instruction)                                                            \
    static __attribute__((noinline)) double name(int turns) {                                 \
        double start = now_ns();                                                              \
        __asm__ volatile(".p2align 6\n1:\t.rept %c1\n\t" instruction "\n\t.endr\n\tdec %0\n\tjnz 1b" \
                         : "+r"(turns) : "i"(NOPS) : "cc");                                   \
        return now_ns() - start;                                                              \
    }
NOPS_NS(long_nops_ns, "nopl 0x1(%%rax)")
NOPS_NS(short_nops_ns, "nop")

// The first burst warms the code, and the second has the cost of reading the time.
static double ns_in_a_turn(double (*burst)(int), int turns) {
    burst(turns / 10);
    double few = burst(turns / 10);
    return (burst(turns + turns / 10) - few) / turns;
}

static double width;

static bool fills_width(double (*nops_ns)(int), double ghz) {
    double share = NOPS / ns_in_a_turn(nops_ns, NOP_TURNS) / ghz / width;
    return share > WHOLE && share < 1 / WHOLE;
}

// Returns the clock, or 0 if the core is shared or a burst was interrupted. Zen 5 needs the short no-ops.
static double ghz_if_alone(void) {
    double ghz = CHAIN / ns_in_a_turn(chain_ns, CHAIN_TURNS);
    return ghz > 0 && (fills_width(long_nops_ns, ghz) || fills_width(short_nops_ns, ghz)) ? ghz : 0;
}

static double deadline_ns;

// The neighbours change by the minute. While they hold the sibling half of the time, its pauses are too short.
static void await_quiet_host(void) {
    while (now_ns() < deadline_ns) {
        int alone = 0;
        for (int probe = 0; probe < LOOK_PROBES; probe++)
            alone += ghz_if_alone() > 0;
        if (2 * alone > LOOK_PROBES)
            return;
    }
}

// One for each CPU.
typedef struct {
    pthread_t thread;
    int cpu;
    atomic_int calm; // probes in a row, since the command was stopped
    long turns, alone;
    double sum_ghz;
    double calm_ns, own_ns; // of the turns without a stop, and of this thread within them
} Prober;

static Prober probers[CPU_SETSIZE];
static int prober_count;
static pid_t child;
static FILE *file;
static atomic_bool is_stopped, has_ended;

static void probe_while_stopped(Prober *own) {
    own->calm = ghz_if_alone() ? own->calm + 1 : 0;
}

static bool are_all_calm(void) {
    for (int at = 0; at < prober_count; at++)
        if (probers[at].calm < CALM_PROBES)
            return false;
    return true;
}

static void stop_until_calm(Prober *own) {
    double began = now_ns();
    kill(-child, SIGSTOP);
    for (int probes = 1; !are_all_calm() && now_ns() < deadline_ns && !has_ended; probes++) {
        probe_while_stopped(own);
        if (probes % LOOK_PROBES == 0)
            await_quiet_host();
    }
    fprintf(file, "%.6f %.6f\n", began / 1e9, now_ns() / 1e9);
    kill(-child, SIGCONT);
    is_stopped = false;
}

// A hypervisor gives a sleeping CPU's core to others, and wakes it beside one of them. So no CPU may sleep.
static void *keep_awake(void *unused) {
    sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0});
    while (!has_ended)
        __builtin_ia32_pause();
    return unused;
}

static void *watch(void *prober) {
    Prober *own = prober;
    cpu_set_t cpus = {0};
    CPU_SET(own->cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    pthread_t spinner;
    pthread_create(&spinner, NULL, keep_awake, NULL);
    while (!has_ended) {
        double began = now_ns(), own_before = ns_of(CLOCK_THREAD_CPUTIME_ID);
        own->calm = 0;
        usleep(TURN_US);
        if (!is_stopped) {
            double ghz = ghz_if_alone() ?: ghz_if_alone();
            own->turns++;
            own->sum_ghz += ghz;
            own->alone += ghz > 0;
            if (ghz) {
                own->own_ns += ns_of(CLOCK_THREAD_CPUTIME_ID) - own_before;
                own->calm_ns += now_ns() - began;
            } else if (!atomic_exchange(&is_stopped, true)) {
                stop_until_calm(own);
            }
        }
        while (is_stopped)
            probe_while_stopped(own);
    }
    return NULL;
}

int main(int argc, char **argv) {
    if ((file = argc > 3 ? fopen(argv[1], "we") : NULL)) {
        width = atof(argv[2]);
        deadline_ns = now_ns() + PATIENCE_S * 1e9;
        await_quiet_host();
    }
    child = file ? fork() : -1;
    if (!child && !setpgid(0, 0) && !prctl(PR_SET_PDEATHSIG, SIGKILL))
        execvp(argv[3], argv + 3);
    cpu_set_t cpus;
    if (child <= 0 || sched_getaffinity(0, sizeof cpus, &cpus)) {
        perror("probed");
        return 127;
    }
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &cpus))
            probers[prober_count++].cpu = cpu;
    for (Prober *each = probers; each < probers + prober_count; each++)
        pthread_create(&each->thread, NULL, watch, each);
    struct rusage usage;
    int status;
    wait4(child, &status, 0, &usage);
    has_ended = true;
    double turns = 0, alone = 0, sum_ghz = 0, calm_ns = 0, own_ns = 0;
    for (Prober *each = probers; each < probers + prober_count; each++) {
        pthread_join(each->thread, NULL);
        turns += each->turns;
        alone += each->alone;
        sum_ghz += each->sum_ghz;
        calm_ns += each->calm_ns;
        own_ns += each->own_ns;
    }
    double user_s = usage.ru_utime.tv_sec + usage.ru_utime.tv_usec * 1e-6;
    fprintf(file, "%f %f %f %f\n", user_s, alone ? sum_ghz / alone : 0, 1 - alone / turns, alone ? own_ns / calm_ns : 0);
    fclose(file);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
