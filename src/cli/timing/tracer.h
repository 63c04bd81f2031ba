/* Follows the spans and fences of running rings, as an observer, and writes them out as they come.
 */
#ifndef CLI_TRACER_H
#define CLI_TRACER_H

#include "media/output.h"
#include "toolkit/status.h"

struct trace_counts {
    uint64_t rings, spans, missed;
};

/* Traces the rings with some names or patterns for a time, which is for ever if it is negative. */
enum status tracer_run(const char *const *names, uint32_t count, int64_t duration_ns,
                       struct output *output, struct trace_counts *counts);

#endif
