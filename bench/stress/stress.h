/* What every part of gpuring-stress shares. */
#ifndef STRESS_H
#define STRESS_H

#include "kit/kit.h"

#include <stdatomic.h>
#include <stdnoreturn.h>
#include <sys/types.h>

#define US UINT64_C(1000)
#define MS UINT64_C(1000000)

#define RING_NAME "stress"
#define MAX_TRIALS 1000
#define MEMORY_AUTO 2 /* beside enum gpuring_memory_kind */

enum exit_code { EXIT_PASSED, EXIT_FAULT, EXIT_USAGE, EXIT_CANNOT_RUN };

/* A misdeed of the tool's own members, which shows that the checks can fail. */
enum defect { NO_DEFECT, TORN, DUPLICATE, MISSED, HANG, LEAK, ENDING, DURABLE, FOLLOW, DEFECTS };

struct settings {
    uint64_t seed, kills, jobs, trials, timeout_ns;
    uint32_t memory;
    enum defect defect;
};

/* In memory that all processes share. */
struct totals {
    atomic_bool faulted, reported, interrupted;
    _Atomic uint64_t rounds, kills, kills_in_flight, creator_kills, stops, departures;
    _Atomic uint64_t failures, durable_kills, replacements, moves;
    _Atomic uint64_t published, checked, checked_bytes, orphaned, verified_lost;
    struct gpuring_gpu_info gpu;
};

extern struct settings settings;
extern struct totals *totals;

/* == random.c == */

struct random {
    uint64_t state;
};

/* A number that depends on two others, and looks unrelated to both. */
uint64_t scramble(uint64_t first, uint64_t second);

/* From low to high, both included. */
uint64_t between(struct random *random, uint64_t low, uint64_t high);
bool one_in(struct random *random, uint64_t chances);

/* == process.c == */

/* Names this process in its fault message. */
__attribute__((format(printf, 1, 2))) void set_identity(const char *format, ...);

/* Reports a fault, unless another came first, and ends this process. */
__attribute__((format(printf, 1, 2))) noreturn void fault(const char *format, ...);

/* These make a failed call a fault. */
void must(int result, const char *call);
void must_work(int kit_result);
#define MUST(call) must(call, #call)

/* Zeroed memory that children share. Only the pages in use cost anything. */
void *map_shared(size_t size);

void pause_ns(uint64_t duration_ns);

/* Runs a function in a child, which dies with its parent. */
pid_t spawn(void (*run)(void *), void *argument);

/* Whether a child has ended. It is a fault unless it passed or, if killed says so, was killed. */
bool reaped(pid_t child, bool killed);
void await_exit(pid_t child, bool killed, const char *what);

/* Waiting for another process: while (!done) keep_waiting(deadline, "what for"). */
uint64_t new_deadline(void);
void keep_waiting(uint64_t deadline, const char *what);

/* Ends this process if another has found a fault, or the user has interrupted. */
void stop_if_over(void);

/* == leaks.c == */

struct usage {
    long descriptors, ring_mappings, heap_bytes;
};

struct usage measure_usage(void);
void check_usage(const struct usage *before);
void check_no_files(const char *directory);

/* A control block has a name in /dev/shm for a moment. None made since a time may last. */
void check_no_control_blocks(time_t since);

/* == round.c and recovery.c == */

/* Runs rounds, each on a new ring of a new shape, until it has made this many kills. */
void run_rounds(uint64_t job, uint64_t kills);

void measure_recovery(void);

#endif
