/* A Spin model of src/lib/protocol: the slots, the log, fences, joining and death.
 *
 * Each inline bears the name of the C function that it follows, and a STEP comes before each of
 * that function's atomic operations. Spin tries every interleaving of the steps with the GPU's,
 * and kills or stops the victim at every one of them. It checks that:
 *
 *   - no slot is claimed while anyone, or any GPU work of a dead process, still uses it;
 *   - a delivered frame is whole, and an early reader that saw one that was not can learn so;
 *   - a lossless reader, group or stage gets every frame once, unless it was dropped or lost;
 *   - only a frame whose writer died is lost, or recorded as lost;
 *   - every member that is still running finishes, so no wake-up is missed.
 *
 * Bounds: at most 4 members, 3 slots, 4 frames, 1 stage, 1 group, 1 victim and 2 survivors;
 * scenarios.pml has the mixes. A member takes one frame at a time, though its GPU work on several
 * may be outstanding, and ends in any order. A wake-up is one step with the change before it.
 *
 * Not covered: weak memory ordering (every step is sequentially consistent), the log's wrapping,
 * a producer's private list (it tries the slots in turn), starting at the newest frame,
 * endings, the counters, failed contexts, and how death is noticed. */

#define ENTRIES 4
#define MAX_SLOTS 3
#define FRAMES 4
#define NEVER 255

#define bit(n) (1 << (n))
#define cell(slot, member) ((slot) * ENTRIES + (member))

/* Mistakes that the checks must catch. Each takes one safeguard out. */
#define NO_BUG 0
#define CLAIM_WITHOUT_SECOND_CHECK 1
#define REUSE_WITH_PENDING_FENCE 2
#define TRUST_FRAME_BEFORE_PIN 3
#define RECLAIM_BEFORE_QUIESCENT 4
#define SIGNAL_BEFORE_LOSING 5
#define NO_SECOND_LOOK_AT_PROGRESS 6
#define FORCE_WITHOUT_STATE_CHECK 7
#define RELEASE_WITHOUT_WAKING 8
#define CURSORS_WITHOUT_RESCAN 9
#define STAGE_TAKES_WITHOUT_CAS 10
#define PROGRESS_BEFORE_NUMBER 11
#define LOOK_AT_LOG_AFTER_STATE 12

/* Set once, before anything runs. */
hidden byte scenario, bug, slots, stages;

/* A process runs alone from one STEP to the next, so Spin stores no state in between. */
chan turn = [0] of {byte};
short halted; /* a bit for each process */

#define STEP turn?eval(_pid)
#define AWAIT(condition) (!(halted & bit(_pid)) && (condition))
#define OFFER(process) :: turn!((halted & bit(process)) -> 0 : process)

proctype scheduler()
{
    do
    OFFER(1) OFFER(2) OFFER(3) OFFER(4) OFFER(5) OFFER(6)
    od
}

#include "state.pml"

#include "slot.pml"

#include "writer.pml"

#include "reader.pml"

#include "recovery.pml"

#include "scenarios.pml"
