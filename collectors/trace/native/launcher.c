// Usage: launcher FOLDER PROGRAM ARGUMENT0 ARGUMENT...
// Sets up a trace as FOLDER/settings says, runs an engine, serves the marks, and writes the counts to FOLDER.
// It ends as the program did. Without arguments it prints what CPUID answers, to show what an engine hides.
#define _GNU_SOURCE
#include <cpuid.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "output.h"
#include "threads.h"

enum { EXIT_UNTRACED = 125 };

static int folder, memory;

static void require(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "zkprof's tracer cannot %s: %s\n", what, strerror(errno));
        exit(EXIT_UNTRACED);
    }
}

static FILE *open_file(const char *name, bool to_write) {
    int flags = O_CLOEXEC | (to_write ? O_WRONLY | O_CREAT | O_TRUNC : O_RDONLY);
    FILE *file = fdopen(openat(folder, name, flags, 0600), to_write ? "w" : "r");
    require(file, "open its files");
    return file;
}

// The memory is never on disk. The traced processes reach it through a link to this process's descriptor.
static void create_trace(void) {
    memory = memfd_create("zkprof-trace", MFD_CLOEXEC);
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), memory);
    require(memory >= 0 && !ftruncate(memory, TRACE_BYTES) && trace_map(path),
            "map its shared memory; lift the limits on virtual memory and file size (ulimit -v, -f)");
    require(!symlinkat(path, folder, "memory"), "link to its shared memory");
    trace->processes_begun = 1;
    trace->has_marks = !!getenv("ZKPROF_GATE");
    trace->block_count = 1; // Block 0 is empty, and stands for none.
    trace->stacks.stack_count = NO_FRAMES + 1;
    trace->stacks.sample_count = 1;
    struct timespec now;
    for (int clock = 0; clock < CLOCKS && !clock_gettime(clock, &now); clock++)
        trace->began_ns[clock] = now.tv_sec * 1000000000ull + now.tv_nsec;
}

// The first machine whose field is the same.
static uint32_t owner_of(unsigned at, size_t field, size_t bytes) {
    uint32_t owner = 0;
    while (memcmp((char *)&trace->machines[owner] + field, (char *)&trace->machines[at] + field, bytes))
        owner++;
    return owner;
}

static void share_with_earlier_machines(unsigned at) {
    Machine *machine = &trace->machines[at];
    machine->l1i_owner = owner_of(at, offsetof(Machine, l1i), sizeof(Shape));
    machine->l1d_owner = owner_of(at, offsetof(Machine, l1d), sizeof(Shape));
    machine->predictor_owner = owner_of(at, offsetof(Machine, predictor), sizeof(PredictorSize));
    trace->l1i_users[machine->l1i_owner] |= 1u << at;
    trace->l1d_users[machine->l1d_owner] |= 1u << at;
    trace->predictor_users[machine->predictor_owner] |= 1u << at;
    trace->predictor_owners |= 1u << machine->predictor_owner;
}

// The settings have a number for each word of a Machine before its owners.
static void add_machine(FILE *settings, unsigned at) {
    Machine *machine = &trace->machines[at];
    for (uint32_t *word = (uint32_t *)machine; word < &machine->l1i_owner; word++)
        require(fscanf(settings, "%u", word) == 1, "read its settings");
    Shape *shapes[] = {&machine->l1i, &machine->l1d, &machine->l2, &machine->llc, &machine->tlb, &machine->second_itlb};
    for (size_t level = 0; trace->is_sampled && level < sizeof shapes / sizeof *shapes; level++)
        shapes[level]->sets /= PAGE_SAMPLING;
    trace->machines_with_targets |= !!machine->return_stack << at;
    share_with_earlier_machines(at);
}

static void read_settings(void) {
    FILE *settings = open_file("settings", false);
    require(fscanf(settings, "%u %u %u", &trace->workers, &trace->is_sampled, &trace->machine_count) == 3 &&
                trace->machine_count <= MAX_MACHINES && trace->workers,
            "read its settings");
    for (unsigned at = 0; at < trace->machine_count; at++)
        add_machine(settings, at);
    for (unsigned at = 0; at < FEATURE_WORDS; at++)
        require(fscanf(settings, "%u", &trace->hidden_features[at]) == 1, "read its settings");
    fclose(settings);
}

static int open_fifo(const char *name) {
    int fifo = mkfifoat(folder, name, 0600) ? -1 : openat(folder, name, O_RDWR | O_CLOEXEC);
    require(fifo >= 0, "make the gate's FIFOs");
    return fifo;
}

static void *serve_marks(void *fifos) {
    const int control = ((int *)fifos)[0], acknowledge = ((int *)fifos)[1];
    char command[64];
    while (read(control, command, sizeof command) > 0) {
        __atomic_store_n(&trace->phase, command[0] == 'e' ? BETWEEN_MARKS : OUTSIDE_MARKS, __ATOMIC_SEQ_CST);
        __atomic_store_n(&trace->pacing.horizon, 0, __ATOMIC_SEQ_CST); // Start-up's long lead ends with it.
        require(write(acknowledge, "ack\n", 5) == 5, "answer a mark");
    }
    return NULL;
}

// The supervisor is told why the trace goes on, and ends it at the time-out.
static void await_orphans(void) {
    pid_t orphan;
    while ((orphan = waitpid(-1, NULL, WNOHANG)) > 0) {
    }
    const char *path = getenv("ZKPROF_BACKGROUND");
    int fifo = !orphan && path ? open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (fifo >= 0) {
        dprintf(fifo, "%d adopts\n", getpid());
        close(fifo);
    }
    while (wait(NULL) > 0 || errno == EINTR) {
    }
}

static int run(char **command) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t child = fork();
    require(child >= 0, "fork");
    if (!child) {
        execv(command[0], command + 1);
        require(false, "start its engine");
    }
    int status = 0;
    while (wait(&status) != child)
        require(errno != ECHILD, "wait for its engine");
    if (!status)
        await_orphans();
    return status;
}

static int print_features(void) {
    for (unsigned at = 0; at < XCR0_WORD; at++) {
        unsigned answers[ANSWERS] = {0};
        __get_cpuid_count(CPUID_WORDS[at].leaf, CPUID_WORDS[at].subleaf, &answers[ANSWER_EAX], &answers[ANSWER_EBX],
                          &answers[ANSWER_ECX], &answers[ANSWER_EDX]);
        printf("%u ", answers[CPUID_WORDS[at].answer]);
    }
    return fflush(stdout) != 0;
}

// Their count comes first, and is over the limit if the log is cut.
static void write_segments(void) {
    FILE *file = open_file("segments", true);
    uint64_t count = trace->pacing.segment_count;
    fwrite(&count, sizeof count, 1, file);
    fwrite(trace->pacing.segments, sizeof(Segment), count > MAX_SEGMENTS ? 0 : count, file);
    require(!ferror(file) && !fclose(file), "write its output");
}

static void write_output(void) {
    write_segments();
    FILE *files[OUTPUT_FILES];
    for (unsigned at = 0; at < OUTPUT_FILES; at++)
        files[at] = open_file(OUTPUT_NAMES[at], true);
    write_windows(files);
    write_blocks(files[BLOCKS_FILE]);
    write_patterns(files[PATTERNS_FILE], files[BLOCK_PATTERNS_FILE]);
    write_counts(files[COUNTS_FILE], memory);
    write_stacks(files[STACKS_FILE]);
    write_stack_counts(files[STACK_COUNTS_FILE]);
    write_totals(files);
    for (unsigned at = 0; at < OUTPUT_FILES; at++)
        require(!ferror(files[at]) && !fclose(files[at]), "write its output");
}

int main(int argc, char **argv) {
    if (argc < 4)
        return print_features();
    folder = open(argv[1], O_DIRECTORY | O_CLOEXEC);
    require(folder >= 0, "open its folder");
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    create_trace();
    read_settings();
    static int fifos[2];
    fifos[0] = open_fifo("control");
    fifos[1] = open_fifo("acknowledge");
    pthread_t gate;
    require(!pthread_create(&gate, NULL, serve_marks, fifos), "serve the marks");
    int status = run(argv + 2);
    if (WIFSIGNALED(status)) {
        signal(WTERMSIG(status), SIG_DFL);
        raise(WTERMSIG(status));
    }
    if (status)
        return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_UNTRACED;
    write_output();
    return 0;
}
