/* How a call's cost grows with a ring's slots, workers and attachments, on host memory. */
#ifndef BENCH_SCALE_H
#define BENCH_SCALE_H

void run_scale(void);

#endif
