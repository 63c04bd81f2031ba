/* The rings in Prometheus's text format. */
#ifndef SERVE_METRICS_H
#define SERVE_METRICS_H

#include "serve/ring_table.h"

void metrics_print(FILE *out, const struct ring_list *list);

#endif
