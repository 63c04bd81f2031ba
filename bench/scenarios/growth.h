/* What a growth of the ring adds to the producer's reserve, and to a reader's acquire. */
#ifndef BENCH_GROWTH_H
#define BENCH_GROWTH_H

void run_growth(void);

#endif
