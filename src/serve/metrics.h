/* The rings in Prometheus's text format. */
#ifndef SERVE_METRICS_H
#define SERVE_METRICS_H

#include "toolkit/ring_states.h"

void metrics_print(FILE *out, const struct ring_states *states);

#endif
