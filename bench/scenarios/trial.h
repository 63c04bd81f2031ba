/* One trial: a workload, streamed once by one method. */
#ifndef BENCH_TRIAL_H
#define BENCH_TRIAL_H

/* The job of the producer and of each consumer. It fills in the worker's measurements. */
void trial_job(unsigned worker);

#endif
