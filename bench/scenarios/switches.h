/* The GPU context switches that a producer causes. */
#ifndef BENCH_SWITCHES_H
#define BENCH_SWITCHES_H

#define SEND_METHOD "gpuring-send"
#define KERNEL_METHOD "gpuring-kernel"

void run_switches(void);

#endif
