/* What it costs to turn a frame of each of many cameras into one tensor. */
#ifndef BENCH_BATCH_H
#define BENCH_BATCH_H

void run_batch(void);

#endif
