/* One trial: the board's workload, streamed once by the board's method. */
#ifndef BENCH_TRIAL_H
#define BENCH_TRIAL_H

/* The job of the producer and of each consumer. It fills in the worker's tally. */
void trial_job(unsigned worker);

#endif
