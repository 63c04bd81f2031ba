/* gpuring-bench decode: what it costs to bring many cameras into rings. */
#ifndef BENCH_DECODE_H
#define BENCH_DECODE_H

#include "toolkit/args.h"

extern const struct flag decode_flags[];

/* Takes the clip, and then the names of any cases. */
enum status decode_choose(char **operands);

void run_decode(void);

#endif
