/* The state of the process that runs one member of a plan. */
#ifndef MEMBER_H
#define MEMBER_H

#include "stress/ledger.h"
#include "stress/random.h"

/* A stream, and the frame that it works on. */
struct lane {
    gpuring_stream stream;
    struct job *job, *mapped; /* one record, for the CPU and for kernels */
    struct gpuring_frame *held;
    uint64_t sequence;
    uint32_t ring_number;
};

/* A consumer's own count since it joined. */
struct tally {
    uint64_t next, received, skipped, lost;
    uint64_t untold;                    /* missed before it joined, which its first frame reports */
    uint64_t last_id, id_before_ending; /* of its last frame, and the one before its last ending */
    uint32_t endings, crashes;          /* told to a reader that counts producers */
    uint32_t crashes_before;            /* those in the ledger that it need not be told of */
    bool has_moved;
};

struct member {
    const struct plan *plan;
    const struct member_spec *spec;
    struct ledger *ledger;
    struct member_record *self;
    struct random random;
    bool creates;

    struct kit *kit;
    struct gpuring *ring;
    struct gpuring_producer *producer;
    struct gpuring_consumer *consumer;
    struct lane lanes[LANES];
    uint32_t holds;
    struct tally tally;
    const void *labelled_base; /* the slot memory that it labelled last */
    long descriptors;          /* before attaching */
};

#endif
