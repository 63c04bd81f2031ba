/* Writes spans as the events of Chrome's trace format. */
#ifndef CLI_TRACE_JSON_H
#define CLI_TRACE_JSON_H

#include "timing/arrows.h"
#include "toolkit/json.h"
#include "toolkit/ring_state.h"

/* Viewers drop slices that overlap, so a member has a track for each frame that it has at once. */
struct lanes {
    size_t count;
    struct lane {
        uint32_t track;
        int64_t free_ns;
    } * lane;
};

/* The tracks of one ring's members. Zero it, and set the first two. */
struct trace_ring {
    char name[RING_NAME_SIZE];
    uint32_t stages;
    struct member_tracks {
        int64_t joined_ns;
        struct lanes cpu, gpu;
    } members[GPURING_MAX_MEMBERS];
};

struct trace_json {
    struct json json;
    uint32_t tracks;
    uint64_t arrow_count;
    bool is_out_of_memory;
    struct arrows arrows;
};

/* The trace is zero. After any of these calls, what has been written is a trace that viewers open.
 */
void trace_json_begin(struct trace_json *trace, FILE *out);
void trace_json_end(struct trace_json *trace);

/* origin is the name of the origin's ring, or NULL. A span that has not ended is cut off now. */
void trace_json_span(struct trace_json *trace, struct trace_ring *ring,
                     const struct gpuring_span *span, const char *origin);

/* A span's GPU work was still going on at pending_ns, and was over at finished_ns unless that is 0.
 */
void trace_json_gpu_work(struct trace_json *trace, struct trace_ring *ring,
                         const struct gpuring_span *span, int64_t pending_ns, int64_t finished_ns);

void trace_json_missed(struct trace_json *trace, const struct trace_ring *ring, uint64_t count);

void trace_ring_free(struct trace_ring *ring);

#endif
