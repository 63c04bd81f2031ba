/* What gpuring-bench measures. */
#ifndef BENCH_SCENARIO_H
#define BENCH_SCENARIO_H

#include "method.h"
#include "report.h"

struct settings {
    unsigned rounds;
    bool quick;           /* a tenth of the frames, and no large cases */
    const char **methods; /* only these, unless there are none */
    unsigned method_count;
};

extern struct settings settings;

bool method_selected(const char *name);

/* A count of frames or a time, cut down for a quick run. */
uint64_t scaled(uint64_t amount);

struct scenario {
    const char *name;
    const char *device_title, *host_title; /* NULL where it does not apply */
    unsigned columns;
    bool slow; /* left out unless it is asked for */
    void (*run)(void);
};

/* Ends with a NULL name. */
extern const struct scenario scenarios[];

/* Whether any scenario has a method of this name. */
bool method_exists(const char *name);

/* Streams a workload by each method in turn, round after round, and reports them. A paced trial
 * lasts about round_ns, and one that runs flat out has load.frames. methods ends with NULL. */
void compare(const struct method *const *methods, struct workload load, uint64_t round_ns);

/* Runs occupy_job() on the bystander, for the trial on the board. */
bool occupy_begin(uint64_t deadline_ns);
bool occupy_end(uint64_t deadline_ns);

/* switches.c */
#define SEND_METHOD "gpuring-send"
#define KERNEL_METHOD "gpuring-kernel"
void run_switches(void);

/* overhead.c */
void run_attach(void);
void run_idle(void);

/* endurance.c */
void run_slots(void);
void run_soak(void);

#endif
