/* gpuring: looking inside rings and GPUs. Include gpuring.h, which has the conventions. */
#ifndef GPURING_INSPECT_H
#define GPURING_INSPECT_H

#include "gpuring_ring.h"

#ifdef __cplusplus
extern "C" {
#endif

/* == Looking inside ==
 *
 * These calls only read, and block nobody. On a running ring, the fields of one answer may be
 * from slightly different moments. Names come from other processes: escape them for display.
 */

/* How a handle came by its ring. */
enum gpuring_origin { GPURING_JOINED, GPURING_CREATED, GPURING_REPLACED_ANOTHER };

struct gpuring_status {
    uint32_t struct_size;
    uint32_t stages;
    uint32_t member_ids; /* member ids are below this */
    uint32_t producers, consumers;
    uint32_t replaced;     /* 1 once another ring has taken the name */
    uint32_t full;         /* 1 when a producer would find no free slot */
    int32_t absent_stage;  /* the stage with no member that keeps the ring full, or -1 */
    uint64_t published;    /* which is also the next sequence number */
    uint64_t dropped;      /* by producers, before publishing */
    uint64_t control_size; /* bytes of shared memory */
    char gpu_name[64];

    uint32_t origin;     /* enum gpuring_origin */
    uint32_t unix_group; /* the number of the group that is let in, or UINT32_MAX */

    uint32_t spare_holds;   /* that new lossy and latest readers could still have, in all */
    uint32_t spare_members; /* ids that are free */
    uint32_t abandoned;     /* 1 when only observers are left, so that the ring has no name */
    uint32_t held_slots;    /* that members have yet to publish or release */

    uint64_t id;               /* random, and no other ring's */
    uint64_t lineage;          /* the id of the first ring in its line of replacements */
    uint64_t published_before; /* by the earlier rings of that line */
    uint64_t dropped_before;   /* likewise */
    uint64_t crashes;          /* producers that crashed or failed, in the whole line */
};

struct gpuring_member_info {
    uint32_t struct_size;
    uint32_t id;
    uint32_t role; /* enum gpuring_role */
    uint32_t stage;
    int32_t pid;       /* in its own PID namespace */
    uint32_t leaving;  /* 1 when freed or dead, while it may still use slots */
    uint32_t blocking; /* 1 when it keeps the ring full */
    uint32_t holds, max_holds;
    union {
        uint32_t reserved;
        uint32_t observer; /* 1 when it was made with GPURING_OBSERVE */
    };
    /* A consumer's range of sequence numbers: received + skipped + lost = next - first. Workers
     * and stages show their group's totals, where the frames that a dead one held are lost. A
     * group counts what it missed while it had no member as skipped, even in a replaced ring, which
     * lies outside that range. */
    uint64_t first, next, received, skipped, lost;
    uint64_t published, dropped; /* by a producer */
    char process[16];
    char group[64];

    uint32_t durable; /* 1 for a worker whose group is durable */
    uint32_t absent;  /* 1 when this is no process, but a durable group that has no member */

    /* For a consumer: what producers dropped before its last frame or ending. With received,
     * skipped and lost, it accounts for all that the source made. */
    uint64_t source_dropped;

    char label[64]; /* see gpuring_label_process() */
};

enum gpuring_slot_state {
    GPURING_SLOT_EMPTY,   /* no frame */
    GPURING_SLOT_WRITING, /* reserved by a producer */
    GPURING_SLOT_PENDING, /* published, and waiting for GPU work or a stage */
    GPURING_SLOT_UNREAD,  /* finished, and a lossless reader or group has yet to take it */
    GPURING_SLOT_HELD,    /* a reader or its stream is using it */
    GPURING_SLOT_FREE,    /* holds an old frame, and may be reused */
};

struct gpuring_slot_info {
    uint32_t struct_size;
    uint32_t state;   /* enum gpuring_slot_state */
    uint64_t holders; /* one bit for each member id */
    /* Its frame, unless the slot is empty or being written. */
    uint64_t sequence;
    int64_t publish_time_ns;
    uint64_t used;
    struct gpuring_desc desc;
};

struct gpuring_gpu_info {
    uint32_t struct_size;
    int32_t driver_version; /* 13000 for CUDA 13.0; 0 when no driver loads */
    int32_t ordinal;        /* -1 when the GPU was not found */
    uint32_t can_export;    /* 1 when it shares memory as POSIX descriptors */
    uint32_t stream_ops;    /* 1 when stream memory operations work */
    uint32_t mps;           /* 1 when this process is an MPS client */
    uint64_t memory_total, memory_free;
    uint8_t uuid[16];
    char name[64];

    uint32_t mps_known; /* 0 when the driver cannot tell, as before CUDA 12.3 */
    uint32_t reserved;
};

enum gpuring_source_state {
    GPURING_SOURCE_CONNECTING = 1,
    GPURING_SOURCE_RUNNING,
    GPURING_SOURCE_RETRYING, /* it is off, silent or refusing */
};

enum gpuring_decoder { GPURING_DECODER_NONE, GPURING_DECODER_CPU, GPURING_DECODER_GPU };

enum gpuring_decoder_api { GPURING_DECODER_API_CUDA = 1, GPURING_DECODER_API_VULKAN };

/* What a producer says of the camera or file behind it. */
struct gpuring_source_info {
    uint32_t struct_size;
    uint32_t state;   /* enum gpuring_source_state */
    uint32_t decoder; /* enum gpuring_decoder */
    uint32_t width, height;
    uint32_t reconnections;
    double rate; /* frames a second, as measured lately */

    uint32_t decoder_api; /* for GPURING_DECODER_GPU: enum gpuring_decoder_api, or 0 */
    uint32_t reserved;
};

enum gpuring_stall_cause {
    GPURING_STALL_NONE,         /* nothing is in the way */
    GPURING_STALL_NO_PRODUCER,  /* for a consumer */
    GPURING_STALL_MEMBERS,      /* those in members have yet to publish, take or release a frame */
    GPURING_STALL_GPU_WORK,     /* their streams are behind */
    GPURING_STALL_ABSENT_STAGE, /* a stage has no member */
    GPURING_STALL_OWN_HOLDS,    /* this consumer holds every slot, alone or with workers */
};

/* What a producer's or consumer's wait is waiting for. */
struct gpuring_stall {
    uint32_t struct_size;
    uint32_t cause;   /* enum gpuring_stall_cause */
    uint64_t members; /* one bit for each member id */
    char text[256];   /* for people, such as "waiting for a frame: the ring has no producer" */
};

/* Calls visit with the name of each ring that the caller may reach and that has a member, in
 * order of name. A non-zero result from visit ends the walk, and is returned. */
int gpuring_list(int (*visit)(const char *name, void *context), void *context);

/* Describes a ring as a whole. */
int gpuring_get_status(struct gpuring *ring, struct gpuring_status *status);

/* Describes the member with an id, or gives -ENOENT. */
int gpuring_get_member(struct gpuring *ring, uint32_t id, struct gpuring_member_info *info);

/* Describes this producer. */
int gpuring_producer_info(struct gpuring_producer *producer, struct gpuring_member_info *info);

/* Describes this consumer. With GPURING_FOLLOW, its counts include earlier rings. */
int gpuring_consumer_info(struct gpuring_consumer *consumer, struct gpuring_member_info *info);

/* Says what gpuring_reserve() would wait for. */
int gpuring_producer_stall(struct gpuring_producer *producer, struct gpuring_stall *stall);

/* Says what gpuring_acquire() would wait for. */
int gpuring_consumer_stall(struct gpuring_consumer *consumer, struct gpuring_stall *stall);

/* Shows other processes the state of a producer's source. */
int gpuring_producer_set_source(struct gpuring_producer *producer,
                                const struct gpuring_source_info *info);

/* Gives what the producer with an id last said of its source, or -ENOENT. */
int gpuring_get_source(struct gpuring *ring, uint32_t id, struct gpuring_source_info *info);

/* Describes one slot. */
int gpuring_get_slot(struct gpuring *ring, uint32_t slot, struct gpuring_slot_info *info);

/* As gpuring_get_part(), for the frame in a slot. */
int gpuring_get_slot_part(struct gpuring *ring, uint32_t slot, uint32_t index,
                          struct gpuring_part *part);

/* Tries a GPU, named as in gpuring_options, and gives 0 if it can hold a ring. On failure, info
 * has what was learnt so far. info may be NULL. This starts CUDA in the calling process. */
int gpuring_probe(const char *gpu, struct gpuring_gpu_info *info);

/* The same, as far as it goes without a context: it leaves stream_ops, mps and the memory zero. */
int gpuring_find_gpu(const char *gpu, struct gpuring_gpu_info *info);

/* == Activity ==
 *
 * Each member notes its waits and holds in 40 KiB of /dev/shm, or does without if there is no room.
 * Times are on CLOCK_MONOTONIC, and 0 when there is none.
 */

/* Labels the members that this process makes from now on, unless their options or $GPURING_LABEL
 * do. The default, which NULL brings back, is the program's name. The text is cut to
 * GPURING_MAX_LABEL bytes, and what is not printable UTF-8 becomes "?". */
void gpuring_label_process(const char *label);

#define GPURING_HISTOGRAM_BUCKETS 112

struct gpuring_histogram {
    uint64_t count, sum_ns, max_ns;
    uint64_t buckets[GPURING_HISTOGRAM_BUCKETS]; /* each counts only its own times */
};

/* The nanoseconds that a bucket's times are below. The first four are 256 ns wide, each doubling
 * then has four, and the last gives INT64_MAX. Every power of two from 256 to 2^36 is an end. */
int64_t gpuring_bucket_end(uint32_t bucket);

/* One member's own times since it joined, even in a group. A frame counts once it is given back. */
struct gpuring_activity {
    uint32_t struct_size;
    uint32_t reserved;
    int64_t joined_ns;
    int64_t waiting_since_ns;        /* for a slot or a frame, which it has yet to get */
    int64_t holding_since_ns;        /* the frame that it has held longest */
    uint64_t cancelled;              /* of holds.count, which is all its frames */
    struct gpuring_histogram waits;  /* from finding no slot or frame, to getting one */
    struct gpuring_histogram holds;  /* from getting it, to giving it back */
    struct gpuring_histogram delays; /* from a frame's publishing, to this consumer getting it */
};

/* Gives the activity of the member with an id, or -ENOENT. */
int gpuring_get_activity(struct gpuring *ring, uint32_t id, struct gpuring_activity *activity);

enum gpuring_span_flag {
    GPURING_SPAN_CANCELLED = 1 << 0, /* the frame was cancelled, or giving it back failed */
    /* The frame has no origin, so parent is the one that the publishing thread acquired last. */
    GPURING_SPAN_GUESSED = 1 << 1,
    GPURING_SPAN_OBSERVER = 1 << 2, /* the member was made with GPURING_OBSERVE */
    GPURING_SPAN_FOUND = 1 << 3,    /* the frame was found by an origin, and so did not queue */
    GPURING_SPAN_DIED = 1 << 4,     /* the member's death cancelled it */
    GPURING_SPAN_PACED = 1 << 5,    /* the member has GPURING_PRODUCER_PACED */
};

/* One member's hold of one frame, with the wait before it. */
struct gpuring_span {
    uint32_t struct_size;
    uint32_t flags; /* enum gpuring_span_flag */

    /* Who it was. The member may have left since. Its id and joined_ns tell it from any other. */
    uint32_t member, role, stage;
    int32_t pid;
    int64_t joined_ns;
    char label[64];
    uint32_t thread; /* a number for the one that got the frame, from 1 in each process */

    uint32_t slot;
    struct gpuring_frame_id frame; /* its ring is 0 unless the frame was published */
    int64_t published_ns;
    int64_t asked_ns;  /* when the wait began, which is taken_ns if there was none */
    int64_t on_gpu_ns; /* when this consumer last had to wait for a writer's GPU work */
    int64_t taken_ns;
    int64_t ended_ns; /* 0 while the frame is held */
    uint64_t fence;   /* 0 unless it ended behind a stream: see gpuring_verify_span() */

    /* From the frame's origin, or zero. */
    struct gpuring_frame_id parent, origin;
    int64_t origin_published_ns;
    /* The origin's, or else the frame's own, from the Unix epoch. 0 unless this machine took it. */
    int64_t capture_time_ns;
};

/* Calls visit with every span that a ring's members have kept, in no order: each one's last 256,
 * its slowest in each two seconds of its last minute, and up to 32 that have not ended. A member's
 * spans stay after it has gone, and age among those of the next member with its id. A non-zero
 * result from visit ends the walk, and is returned. */
int gpuring_list_spans(struct gpuring *ring,
                       int (*visit)(const struct gpuring_span *span, void *context), void *context);

/* A place in one ring's spans. All zero is their beginning. */
struct gpuring_span_cursor {
    uint64_t missed;         /* spans that were overwritten before the cursor came to them */
    uint64_t turn, next[64]; /* the library's */
};

/* Gives a span that has ended and that the cursor has yet to pass, or -EAGAIN. Each member's come
 * in the order in which they ended. */
int gpuring_next_span(struct gpuring *ring, struct gpuring_span_cursor *cursor,
                      struct gpuring_span *span);

/* Gives 0 once the GPU has finished the work that a span ended behind, and -EINPROGRESS until then.
 * It needs no CUDA. */
int gpuring_verify_span(struct gpuring *ring, const struct gpuring_span *span);

#ifdef __cplusplus
}
#endif

#endif
