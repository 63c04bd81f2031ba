/* The control block as it lies in shared memory. Any change to it, or to what it means, needs a new
 * GR_LAYOUT_VERSION.
 *
 * Atomic operations in this directory are sequentially consistent unless they say otherwise.
 * Several pairs need that: each side writes its own word and then reads the other's. */
#ifndef GR_LAYOUT_H
#define GR_LAYOUT_H

#include <semaphore.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "gpuring.h"

#define GR_MAGIC UINT64_C(0x00676e6972757067) /* "gpuring" */
#define GR_LAYOUT_VERSION 4

#define GR_MAX_GROUPS 256
#define GR_ENDINGS 128
#define GR_SLOT_ALIGN 4096
#define GR_LINE 64
/* Of a member's history, which follows the tables of parts in the file. */
#define GR_HISTORY_SIZE 40960
/* Enough to double from GR_SLOT_ALIGN to GPURING_MAX_SLOT_SIZE. */
#define GR_MAX_GENERATIONS 32

/* Cursors: one for each member, then the stages', then the groups'. */
#define GR_STAGE_CURSORS GPURING_MAX_MEMBERS
#define GR_GROUP_CURSORS (GR_STAGE_CURSORS + GPURING_MAX_STAGES)
#define GR_CURSORS (GR_GROUP_CURSORS + GR_MAX_GROUPS)

/* Several words pack a 52-bit count above 12 bits of something else, to change both at once. */
#define GR_LOW_BITS 12
#define GR_LOW_MASK ((UINT64_C(1) << GR_LOW_BITS) - 1)

#define GR_MEMBER_MASK ((UINT64_C(1) << GPURING_MAX_MEMBERS) - 1)
/* Nobody has touched the slot since a producer pinned it. */
#define GR_PROBING (UINT64_C(1) << 62)
/* The slot has no frame to read. */
#define GR_EMPTY (UINT64_C(1) << 63)

typedef _Atomic uint64_t gr_word;

/* It never changes after creation. The first two fields keep their place in every version. */
struct gr_shape {
    uint64_t magic;
    uint32_t version;
    uint32_t semaphore_abi;
    uint64_t ring_id;
    int64_t created_ns;
    uint64_t max_slot_size, grows;
    uint32_t slots, stages, metadata_size, memory_kind;
    uint8_t gpu_uuid[16];
    char gpu_name[64];
};

/* The sizes of one generation of the slots' memory. */
struct gr_extent {
    uint64_t slot_size, slot_stride, size;
};

enum gr_side { GR_PRODUCERS, GR_CONSUMERS, GR_SIDES };

/* The ways to sleep, which wakeup.h explains. */
enum gr_sleep { GR_ON_SEMAPHORE, GR_ON_STANDBY, GR_ON_EVENTFD, GR_WAYS_TO_SLEEP };

/* A struct gpuring_source_info. */
struct gr_source {
    _Atomic uint32_t state, decoder, decoder_api, width, height, reconnections, millihertz;
};

struct gr_member_entry {
    alignas(GR_LINE) gr_word state; /* attachment id << 8 | enum gr_member_state */
    _Atomic uint32_t role, cursor, max_holds;
    int32_t pid;
    char process[16];
    char label[GPURING_MAX_LABEL + 1];
    char group[GPURING_MAX_GROUP_NAME + 1];
    gr_word crashes;        /* of all the producers that have had this entry */
    gr_word crashes_before; /* that count when the present one joined */
    gr_word yet_to_follow;  /* 1 while a following reader has not joined the next ring */
    alignas(GR_LINE) gr_word published;
    gr_word dropped;
    struct gr_source source;
    gr_word uses_gpu; /* 1 if its attachment has a CUDA context, which matters on a host ring */
    gr_word is_live;  /* 1 for a producer with GPURING_PRODUCER_LIVE */
    alignas(GR_LINE) sem_t semaphore;
};

struct gr_cursor {
    alignas(GR_LINE) gr_word position; /* next sequence number << 12 | count of joins */
    gr_word first, skipped, lost;
    /* Values of the ring's count of drops: at its start, last frame and last ending. */
    gr_word dropped_first, dropped_seen, dropped_passed;
    gr_word last_ended_run; /* of a shared cursor: the last ending that a member was told of */

    /* Of a group. */
    gr_word untold_skipped, untold_lost,
        untold_dropped; /* for whichever worker takes the next frame */
    /* From the rings that this one replaced, while the group had no worker. */
    gr_word inherited_skipped, inherited_dropped, inherited_crash;
};

/* Where a reader takes offers, which offer.h explains. */
struct gr_standby {
    alignas(GR_LINE) gr_word word;
    gr_word kind, ticket;
};

struct gr_header {
    struct gr_shape shape;
    gr_word lineage;          /* the id of the first ring in a line of replacements, or 0 */
    gr_word published_before; /* by the earlier rings of that line */
    gr_word dropped_before, crashes_before; /* likewise */
    gr_word ended_before;                   /* what they had published at their last ending */
    gr_word when_replaced;         /* the head << 12 | the live producers, at that moment */
    alignas(GR_LINE) gr_word head; /* a hint: the log has the truth */
    gr_word dropped;
    alignas(GR_LINE) gr_word newest;   /* the log entry of the newest frame known to be finished */
    alignas(GR_LINE) gr_word blocking; /* members that the producers wait for */
    gr_word nonblocking;               /* lossy and latest readers */
    gr_word on_standby;                /* readers that may be on standby, or have an offer */
    gr_word joins; /* counts them, so that a scan of the members can tell that it was overtaken */
    gr_word replaced;
    gr_word generation;  /* the latest */
    gr_word runs;        /* producers that have ever joined */
    gr_word crashed_run; /* the value of runs when a producer last crashed */
    gr_word ended_run;   /* the last run that has an ending */
    gr_word crashes;     /* the sum of the members' counts */
    gr_word histories;   /* the member ids that have ever had one */
    struct {
        alignas(GR_LINE) gr_word members[GR_WAYS_TO_SLEEP];
    } sleepers[GR_SIDES];
    alignas(GR_LINE) gr_word endings[GR_ENDINGS];
    gr_word dropped_at_ending[GR_ENDINGS];
    struct {
        gr_word slot_size, size;
    } extents[GR_MAX_GENERATIONS];
    gr_word group_keys[GR_MAX_GROUPS];
    struct gr_member_entry members[GPURING_MAX_MEMBERS];
    struct gr_cursor cursors[GR_CURSORS];
    struct gr_standby standbys[GPURING_MAX_MEMBERS];
};

#define GR_DECLARE_FACT(type, name) type name;

struct gr_slot {
    alignas(GR_LINE) gr_word holders; /* member bits, GR_PROBING and GR_EMPTY */
    gr_word sequence;
    gr_word progress;             /* struct gr_progress */
    gr_word pending_members;      /* members that have issued a fence since the slot was claimed */
    _Atomic uint32_t generations; /* one bit for each that it has used since then */

    /* The rest belongs to whoever may write the frame. */
    int64_t publish_time_ns; /* on the machine's clock, outside any time namespace */
    uint64_t dropped;
    /* The rest are stored only when they change, so readers keep most of them cached. */
    GPURING_WRITTEN_FACTS(GR_DECLARE_FACT)
    uint64_t used;
    uint64_t first_part_room; /* where the second part was put, if there are two or more */
    uint32_t metadata_used, producer, parts;
    uint32_t has_origin; /* so that other frames never touch its cache lines */
    struct gpuring_desc desc;
    struct gpuring_frame_id source_id;
    struct gpuring_frame_origin origin;
};

/* The first part's entry has only its name, since the slot describes it. */
struct gr_part {
    char name[64];
    uint64_t offset, used;
    struct gpuring_desc desc;
};

/* One for each slot. They follow the control block in its file, which the first writer of a part
 * extends, so that a ring without parts pays nothing. Each belongs to whoever may write the frame.
 */
struct gr_part_table {
    struct gr_part part[GPURING_MAX_PARTS];
};

/* One word for each member, and spares that keep rows aligned. */
struct gr_fence_row {
    gr_word member[64];
};

_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "atomics must work across processes");
_Static_assert(GPURING_MAX_SLOTS <= GR_LOW_MASK + 1, "a log entry holds a slot index");
_Static_assert(GPURING_MAX_MEMBERS <= 62, "a slot's holder word keeps two bits for flags");
_Static_assert(sizeof(struct gr_header) == 71616 && sizeof(struct gr_slot) == 640 &&
                   sizeof(struct gr_part) == 272,
               "a new layout needs a new version");

/* The end of a message that refuses another version. */
#define GR_UPGRADE_TOGETHER                                                                        \
    "use the same gpuring release in every process of the ring, Python wheels included"

/* One process's view of a control block. The shape is a checked, private copy, so later damage to
 * the block cannot move an access out of it. */
struct gr_control {
    struct gr_shape shape;
    struct gr_header *header;
    gr_word *log;  /* (sequence + 1) << 12 | slot, at sequence & log_mask */
    gr_word *lost; /* sequence + 1 of frames lost to a crash, placed likewise */
    struct gr_slot *slots;
    struct gr_fence_row *issued;    /* the last value of each fence to be issued */
    struct gr_fence_row *signalled; /* and to be signalled: the only part that GPUs touch */
    unsigned char *metadata;
    uint64_t log_mask;
    size_t metadata_stride, signalled_size, size;
    int wake_fd;          /* the eventfd that wakes the ring's pollers, or -1 */
    int64_t clock_offset; /* as gr_clock_offset() */
};

/* The bytes that a control block of this shape takes. */
size_t gr_control_size(const struct gr_shape *shape);

/* Sets up zeroed memory of that size. The magic, version and semaphore ABI are filled in here. */
void gr_control_format(void *block, const struct gr_shape *shape);

/* Checks a block from anywhere, and makes a view of it. Gives -EPROTO with a message. */
int gr_control_bind(struct gr_control *control, void *block, size_t size);

/* The readers' triggers follow the signalled fences, as if they were one more slot's. */
static inline uint32_t gr_trigger_row(const struct gr_control *control)
{
    return control->shape.slots;
}

static inline gr_word *gr_trigger(const struct gr_control *control, uint32_t reader)
{
    return &control->signalled[gr_trigger_row(control)].member[reader];
}

static inline uint64_t gr_round_up(uint64_t value, uint64_t step)
{
    return (value + step - 1) / step * step;
}

static inline uint64_t gr_bit(uint32_t member)
{
    return UINT64_C(1) << member;
}

/* Takes the lowest member out of a set that is not empty. */
static inline uint32_t gr_pop_member(uint64_t *members)
{
    uint32_t member = (uint32_t)__builtin_ctzll(*members);
    *members &= *members - 1;
    return member;
}

/* Raises a word to at least value, and gives what it held before. */
static inline uint64_t gr_raise(gr_word *word, uint64_t value)
{
    uint64_t seen = atomic_load(word);
    while (seen < value && !atomic_compare_exchange_weak(word, &seen, value)) {
    }
    return seen;
}

#endif
