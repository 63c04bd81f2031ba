/* One trial: a workload, streamed once by one method. */
#ifndef BENCH_TRIAL_H
#define BENCH_TRIAL_H

#include "methods/method.h"

/* The producer, and each consumer and stage. */
unsigned trial_workers(const struct method *method, const struct workload *load);

uint64_t trial_due_ns(const struct workload *load, uint64_t frame);

/* The job of the producer and of each consumer. It fills in the worker's measurements. */
void trial_job(void);

#endif
