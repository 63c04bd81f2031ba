/* A Spin model of src/lib/follow: how a follower or a set keeps up with one name. A ring here is
 * only its attachments and counts; ring.pml has the slots.
 *
 * An inline that follows a C function bears its name, and each d_step is one step. Spin tries every
 * interleaving of the service thread, the joining thread and the caller with the other programs.
 * It checks that:
 *
 *   - a producer that stays brings a set back, whichever handle it was started on;
 *   - a set leaves no frame unread, unless an announcement is on its way;
 *   - a set that comes back gets no frame or ending twice, and counts the frames that it missed;
 *   - sets do not keep a deserted ring, and nobody stays busy for ever;
 *   - a follower receives or counts every frame of every ring, or is told of a gap;
 *   - a join that failed is tried again;
 *   - no caller sleeps with something to take, so no wake-up is missed.
 *
 * Bounds: at most 2 readers, 3 rings, 2 runs in a ring and 2 failed joins. A reader is lossy and
 * starts at the oldest frame, and a ring keeps one frame. Time is left out: a timer may fire at any
 * step, and a period that one review starts is over by the next.
 *
 * Not covered: patterns and indexes, the states that a set reports, observers, readers that share a
 * cursor, crashes, a directory that is missing or cannot be watched, freeing a reader, the moment
 * between a producer's retiring and its ending, and frames that are published in a ring as it is
 * replaced (ring.pml has those, for a ring that the follower is in). */

#define READERS 2
#define RINGS 3 /* numbered from 1, so that 0 is none */
#define RUNS 2

#define bit(n) (1 << (n))
#define max(a, b) ((a) > (b) -> (a) : (b))

/* Mistakes that the checks must catch. Each takes one safeguard out. */
#define NO_BUG 0
#define NO_ANNOUNCEMENT 1
#define ANNOUNCE_BEFORE_LIVE 2
#define LOOK_BEFORE_WATCHING 3
#define LEAVE_WITHOUT_LOOKING 4
#define LOOK_AT_FRAMES_BEFORE_PRODUCERS 5
#define NO_RESUME 6
#define RESUME_WITHOUT_RUN 7
#define RESUME_WITHOUT_COUNTING 8
#define LINGERERS_WAKE 9
#define REMOVE_LISTENER_BEFORE_UNLOCKING 10
#define NO_RETRY 11
#define GAP_NOT_TOLD 12
#define NO_LAST_LOOK 13
#define NO_COUNT_BETWEEN 14
#define NO_CHECK_OF_NEW_WATCH 15
#define FORGET_WAKE_WHILE_OPENING 16
#define WAKE_BEFORE_NEWS 17
#define COLLECT_BEFORE_DRAINING 18

/* Set once, before anything runs. */
hidden byte scenario, bug, readers, is_set;

#include "joining_state.pml"

#include "joiner.pml"

#include "follower.pml"

#include "joining_scenarios.pml"
