/* gpuring: one thread reading many rings. The conventions are those of gpuring.h. */
#ifndef GPURING_SET_H
#define GPURING_SET_H

#include "gpuring.h"

#ifdef __cplusplus
extern "C" {
#endif

/* == Sets of rings ==
 *
 * A set joins the rings that match its names as they appear, follows them across crashes, restarts
 * and replacements, and gives their frames in batches. A ring that is dead, stopped or out of reach
 * delays no other. Only one thread at a time may acquire from a set.
 */

/* How many rings a set can have at one time. Every index is below this. */
#define GPURING_SET_MAX_RINGS 1024

struct gpuring_set;

enum gpuring_set_flag {
    /* Give every frame, from the oldest that a ring still has, and make producers wait. Without
     * it, a set gives the newest frames and never slows anyone. */
    GPURING_SET_LOSSLESS = 1 << 0,
    /* Give one event at a time, through gpuring_set_next(), and no batches. */
    GPURING_SET_EVENTS = 1 << 1,
    /* No name is a pattern, whatever characters it has. */
    GPURING_SET_EXACT_NAMES = 1 << 2,
    /* gpuring_set_acquire() gives -ENXIO once for each ring that cannot be joined, and once for
     * each name that has matched no ring after 5 s. Log the message, and carry on. */
    GPURING_SET_WARN = 1 << 3,
    /* A lossless set gives no ending, and waits for the next producers as any other set does. */
    GPURING_SET_FOREVER = 1 << 4,
};

struct gpuring_set_options {
    uint32_t struct_size;
    uint32_t flags;      /* enum gpuring_set_flag */
    uint32_t ring_flags; /* enum gpuring_flag, for opening each ring */
    uint32_t max_holds;  /* frames of one ring held at once; default 2 */
    /* How long to stay in a ring that has no producer; default 10 s. The set then leaves, once that
     * would free the memory, and any new producer brings it back. */
    int64_t linger_ns;
    /* How to read each ring, in place of max_holds and GPURING_SET_LOSSLESS. A set of batches takes
     * a stage or a worker here, and is then lossless, with the other members of its stage or group.
     *
     * A set of events takes any role, and reads a ring that appears later from its oldest frame.
     * With NULL it only attaches, and its events are those of joining, leaving and failing. */
    const struct gpuring_consumer_options *reader;
    const char *label; /* of its reader in each ring, unless reader has one */
};

/* Starts to read the rings with these names, without waiting for any. options may be NULL.
 *
 * A name with *, ? or [ is a pattern, as in a shell: only a dot matches a leading dot. Each ring
 * has an index: plain names come first, as given, then the rings that match now, in order of name,
 * and then others as they appear. When every index is in use, a new ring takes that of the matched
 * ring that has been gone longest.
 *
 * Rings are opened on the library's threads, as if by the calling thread: its CUDA context, if it
 * has one, must outlive the set. */
int gpuring_set_new(const char *const *names, uint32_t count,
                    const struct gpuring_set_options *options, struct gpuring_set **set);

/* Leaves every ring, as gpuring_consumer_free() does. Held frames stay valid. set may be NULL. */
void gpuring_set_free(struct gpuring_set *set);

/* Which time the frames of a batch must agree on. */
enum gpuring_match { GPURING_MATCH_NONE, GPURING_MATCH_SOURCE_TIME, GPURING_MATCH_CAPTURE_TIME };

/* What makes a batch. All zero asks for whatever is ready. */
struct gpuring_set_request {
    uint32_t struct_size;
    uint32_t match; /* enum gpuring_match */
    /* Once there is a batch to give, how long to wait for a full one. Rings that have ended,
     * crashed or failed are not waited for, nor one that has been silent since it missed a batch.
     */
    int64_t fill_ns;
    /* Frames that were published longer ago are skipped, and GPURING_FOREVER skips none. The
     * default skips those of a stale ring: one that has published nothing for 2 s, and for three of
     * its own intervals or a minute. Not for a lossless set. */
    int64_t max_age_ns;
    /* With a match: the most that the times may differ by, and the fewest frames that will do.
     * The default is one from every ring of the set, and at least two. */
    int64_t within_ns;
    uint32_t min_frames;
    uint32_t reserved;
};

/* Borrows a batch of finished frames, at most one from each ring, and gives how many. It fills
 * frames, and indexes with each one's ring, in order of index. Both have room for max_frames, and
 * rings take turns when more are ready. request and indexes may be NULL. Release each frame.
 *
 * Each frame is its ring's newest unseen one, or in a lossless set its next. With a match, the
 * batch is the newest, or next, whose times agree, and the frames before it count as skipped. A
 * frame without that time, or a camera's clock beside this machine's, gives -EDOM and is skipped.
 *
 * A timeout cuts fill_ns short, except that a timeout of 0 lets it run on from call to call. With
 * no batch the call gives -ETIMEDOUT, or -ENOBUFS if every running ring is at the hold limit. A
 * lossless set gives -EPIPE while all its streams have ended, or -EOWNERDEAD if any of them crashed
 * or failed. -ENOSPC comes once for a ring that must wait for an index. -ECANCELED, -EINTR and -EIO
 * are as for gpuring_acquire(). One ring's troubles show in gpuring_set_describe(), and with
 * GPURING_SET_WARN. */
int gpuring_set_acquire(struct gpuring_set *set, const struct gpuring_set_request *request,
                        int64_t timeout_ns, struct gpuring_frame **frames, uint32_t *indexes,
                        uint32_t max_frames);

enum gpuring_event_kind {
    GPURING_EVENT_FRAME,
    GPURING_EVENT_ENDED,   /* the stream, cleanly */
    GPURING_EVENT_CRASHED, /* or frames were missed that cannot be counted */
    GPURING_EVENT_JOINED,  /* a ring, or the one that replaces it */
    GPURING_EVENT_LEFT,    /* a ring that has gone or has no producer, or was not there at first */
    GPURING_EVENT_FAILED,  /* to join or to map, as gpuring_error() says; the set keeps trying */
};

struct gpuring_event {
    uint32_t struct_size;
    uint32_t kind;      /* enum gpuring_event_kind */
    uint32_t index;     /* of the ring */
    uint32_t max_holds; /* of its reader, in the ring that the set is in */
    /* CLOCK_MONOTONIC. A frame's is its publish time. An ending that was waiting behind a frame
     * has that frame's, and any other event the time when it was seen. */
    int64_t time_ns;
    uint64_t first; /* for GPURING_EVENT_JOINED, the sequence that its reader starts at */
    struct gpuring_frame *frame; /* release it; NULL for other kinds */
    /* These two last until the set's next call. ring is NULL while the set is not in one. */
    const char *name;
    struct gpuring *ring;
    int32_t error; /* why it failed, or 0 */
    uint32_t reserved;
    /* For an ending, or on leaving: as a frame's, since the ring's last event. The next frame does
     * not count these again. */
    uint64_t skipped, lost, dropped;
    /* For GPURING_EVENT_JOINED: the ring's drops before its reader's start, and what the rings of
     * its lineage had published when their stream last ended before that start, or 0. */
    uint64_t first_dropped, ended_at;
};

/* Gives the oldest event of a set with GPURING_SET_EVENTS. Each ring's come in their order, and the
 * frames of different rings in order of publishing, as far as they are finished. Its cost does not
 * grow with the rings. It fails as gpuring_set_acquire() does, but never gives an ending. */
int gpuring_set_next(struct gpuring_set *set, int64_t timeout_ns, struct gpuring_event *event);

/* As gpuring_consumer_find(), in whichever of the set's rings has the frame. It also waits for a
 * ring that is being joined. */
int gpuring_set_find(struct gpuring_set *set, const struct gpuring_frame_origin *origin,
                     int64_t timeout_ns, struct gpuring_frame **frame, uint64_t *slots_needed);

/* Gives the ring that a held frame lies in. Close the handle when done. */
int gpuring_frame_ring(const struct gpuring_frame *frame, struct gpuring **ring);

/* The name of the ring that a held frame lies in, which lasts while it is held. Otherwise NULL. */
const char *gpuring_frame_ring_name(const struct gpuring_frame *frame);

/* Gives the ring that the set is in at an index, or -ENOENT. Close the handle when done. Any thread
 * may ask. */
int gpuring_set_ring(struct gpuring_set *set, uint32_t index, struct gpuring **ring);

/* As gpuring_producer_interrupt(), for a set. */
void gpuring_set_interrupt(struct gpuring_set *set, int on);

/* A descriptor for poll or epoll. When it is readable, call gpuring_set_acquire() or
 * gpuring_set_next() with a timeout of 0 until that gives -ETIMEDOUT. It becomes readable again
 * when the same call may get further. The set owns it; never read it. */
int gpuring_set_fd(struct gpuring_set *set);

enum gpuring_set_state {
    GPURING_SET_WAITING, /* for the ring to exist or answer, or for a producer with a source */
    GPURING_SET_RUNNING,
    GPURING_SET_ENDED,
    GPURING_SET_CRASHED,
    GPURING_SET_FAILED, /* it cannot be joined; the set keeps trying */
};

/* One ring of a set. An ending shows once the frames before it are taken or skipped. */
struct gpuring_set_info {
    uint32_t struct_size;
    uint32_t state;                   /* enum gpuring_set_state */
    int64_t last_frame_ns;            /* when its last frame was published, or GPURING_NO_TIME */
    uint64_t received, skipped, lost; /* since it got its index */
    int32_t error;                    /* why it failed or has not answered, or 0 */
    uint32_t source_state;            /* enum gpuring_source_state, or 0 if no producer has said */
    char name[208];
    char reason[GPURING_ERROR_SIZE]; /* the message for error */

    uint64_t dropped; /* by producers, before its last frame or ending */
};

/* Describes the ring with an index, or gives -ENOENT past the last. Any thread may ask, even while
 * another waits. */
int gpuring_set_describe(struct gpuring_set *set, uint32_t index, struct gpuring_set_info *info);

#ifdef __cplusplus
}
#endif

#endif
