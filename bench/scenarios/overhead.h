/* What a ring costs when no frame moves: attaching to it, and waiting on it. */
#ifndef BENCH_OVERHEAD_H
#define BENCH_OVERHEAD_H

void run_attach(void);
void run_idle(void);

#endif
