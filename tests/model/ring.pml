/* A Spin model of src/lib/protocol: the slots, the log, fences, joining, death, endings, durable
 * groups, replacement and standby.
 *
 * An inline that follows a C function bears its name, and a STEP comes before each of that
 * function's atomic operations. Spin tries every interleaving of the steps with the GPU's, and
 * kills or stops the victim at every one of them. It checks that:
 *
 *   - no slot is claimed while anyone, or any GPU work of a dead process, still uses it;
 *   - a delivered frame is whole, and an early reader that saw one that was not can learn so;
 *   - a lossless reader, group or stage gets every frame once, unless it was dropped or lost;
 *   - a live producer takes a lossless reader's frames, which that counts, and never a stage's;
 *   - only a frame whose writer died is lost, or recorded as lost;
 *   - an ending is told once, between its run's frames and the next run's, and is a crash if any
 *     producer has crashed since the last one;
 *   - a reader that counts producers is told of each crash once, before the ending;
 *   - a durable group misses no frame while it has no member;
 *   - a reader is told of a replacement after the frames from before it, and a follower has
 *     received or counted every frame;
 *   - a frame that is found is the one asked for, stays whole for all its users, and holds up no
 *     producer;
 *   - every member that is still running finishes, so no wake-up is missed.
 *
 * Bounds: at most 4 members, 3 slots, 4 frames, 2 runs, 1 stage, 1 group, 1 victim and 2 survivors;
 * scenarios.pml has the mixes. A member takes one frame at a time, though its GPU work on several
 * may be outstanding, and ends in any order. A wake-up is one step with the change before it. The
 * two rings of a replacement are checked in separate scenarios.
 *
 * Not covered: weak memory ordering (every step is sequentially consistent), the wrapping of the
 * log and of the endings, a producer's private list (it tries the slots in turn), starting at the
 * newest frame, endings for readers that join late or are not lossless, counters other than a
 * follower's sum and the crashes, two workers that make a group durable at once or one that dies
 * as it does, a count of producers across a restart or a replacement, pollable members, failed
 * contexts, feature bits, and how rings are found and death is noticed. joining.pml has a
 * follower's threads, and the rings that it never sees. growth.pml has the slots' memory. */

#define ENTRIES 4
#define MAX_SLOTS 3
#define FRAMES 4
#define RUNS 2
#define NEVER 255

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
#define END_WITHOUT_SECOND_LOOK_AT_RUNS 13
#define LOOK_FOR_ENDING_FIRST 14
#define RETIRE_BEFORE_FAILING 15
#define GONE_BEFORE_NOTING_CRASH 16
#define ADD_TO_CRASHES 17
#define NO_WAITING_FOR_DURABLE 18
#define LOOK_FOR_DURABLE_FIRST 19
#define REMOVE_WITHOUT_WAKING 20
#define LOOK_AT_REPLACED_LAST 21
#define END_REPLACED_RING 22
#define HEAD_BEFORE_PRODUCERS 23
#define WAIT_FOR_ABSENT_STAGE 24
#define NO_SECOND_LOOK_AT_STAGE 25
#define BACKLOG_WITHOUT_PIN 26
#define STANDBY_WITHOUT_TIMER 27
#define NO_WAKING_OF_FELLOW 28
#define CRASH_ONLY_IN_LAST_RUN 29
#define CRASH_IS_NEVER_OVER 30
#define LATE_ENDING_COVERS_CRASH 31
#define LIVE_WAITS_FOR_READERS 32
#define LIVE_OVERRUNS_STAGE 33
#define FIND_WITH_PENDING_FENCE 34
#define LOOK_AT_OWN_FENCE_FIRST 35
#define EVERY_USER_UNPINS 36

/* Set once, before anything runs. */
hidden byte scenario, bug, slots, stages, producer_entries, stage_entries;
hidden byte has_endings, has_durable_group, has_replacer, has_standby, has_timers, has_live_source;

/* A member's traits. */
#define LATE 1         /* it has yet to join */
#define CANCELS 2      /* it gives its first slot back unpublished */
#define FAILS 4
#define EARLY 8
#define LEAVES 16      /* as soon as it has joined */
#define MAY_LEAVE 32   /* between any two frames */
#define MAKES_DURABLE 64
#define FOLLOWS 128
#define FROM_OLDEST 256 /* it has followed to this ring */
#define COUNTS 512      /* it expects RUNS producers */
#define STALLS 1024     /* it takes one frame, and does not come back for more */
#define CANNOT_WAIT 2048 /* a live producer */
#define has(trait) (((traits) & (trait)) != 0)

#include "steps.pml"

#include "state.pml"

#include "slot.pml"

#include "end_of_stream.pml"

#include "writer.pml"

#include "group.pml"

#include "reader_start.pml"

#include "follow.pml"

#include "reader.pml"

#include "find.pml"

#include "recovery.pml"

#include "scenarios.pml"
