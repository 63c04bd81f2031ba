/* The process that runs one member of a plan. */
#ifndef MEMBER_H
#define MEMBER_H

#include "stress/ledger.h"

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
    uint32_t endings, crashes; /* told to a reader that counts producers */
    uint32_t crashes_before;   /* those in the ledger that it need not be told of */
    bool has_moved;
};

struct member {
    const struct plan *plan;
    const struct member_spec *spec;
    struct ledger *ledger;
    struct member_state *self;
    struct random random;
    bool creates;

    struct kit *kit;
    struct gpuring *ring;
    struct gpuring_producer *producer;
    struct gpuring_consumer *consumer;
    struct lane lanes[LANES];
    uint32_t holds;
    struct tally tally;
    long descriptors; /* before attaching */
};

/* Takes frames and gives them back until the order changes. The argument is a struct member that
 * is filled in as far as creates. */
void member_main(void *argument);

/* The consumer flags that the library is really given. */
uint32_t member_flags(const struct member *member);

/* Makes a member look at its order. */
void member_wake(pid_t process);

/* == lane.c == */

/* Opens the kit, and makes a stream for each lane. */
void lanes_open(struct member *member);
void lanes_close(struct member *member);

/* Sometimes makes a stream busy, so that the work behind it runs late. */
void lane_delay(struct member *member, const struct lane *lane);
uint64_t lane_work_ns(struct member *member);

/* Marks the end of a lane's kernels. */
void lane_mark_queued(struct member *member, const struct lane *lane);

/* == produce.c and consume.c ==
 *
 * A take gives what reserve or acquire did, and a give ends the lane's hold. */

int producer_take(struct member *member, struct lane *lane, int64_t timeout_ns);
void producer_give(struct member *member, struct lane *lane);

/* For a frame's last writer, once it has handed the frame over. */
void note_if_in_time(struct member *member, const struct lane *lane);

int consumer_take(struct member *member, struct lane *lane, int64_t timeout_ns);
void consumer_give(struct member *member, struct lane *lane);

/* Judges a job whose stream has run. */
void consumer_judge(struct member *member, const struct lane *lane);

/* == tally.c == */

void tally_start(struct member *member);
void tally_frame(struct member *member, const struct gpuring_frame *frame);

/* After -ESTALE. Says whether the consumer has followed, and if so takes up the new ring. */
bool tally_move(struct member *member);

/* Compares the library's counts with the tally, and says whether every frame has been seen. */
bool tally_reconcile(struct member *member);

/* == endings.c == */

/* Frees a producer, sometimes as failed. */
void producer_end(struct member *member);

/* Checks an -EPIPE or -EOWNERDEAD, and says whether it was the end of the round's stream. */
bool consumer_check_ending(struct member *member, int result);

#endif
