/* The lock-free layer alone, with threads for members, so that ThreadSanitizer can see it all.
 *
 * A frame is plain memory. Members touch it after they have published or released it, and signal
 * their fence afterwards, as a stream would. */
#include "harness/harness.h"

#include <pthread.h>
#include <sched.h>

#include "base/clock.h"
#include "base/test_steps.h"
#include "protocol/fence.h"
#include "protocol/join.h"
#include "protocol/log.h"
#include "protocol/reader_start.h"
#include "protocol/recovery.h"
#include "protocol/wakeup.h"
#include "protocol/writer.h"

#define FRAMES 5000 /* from each producer */
#define PRODUCERS 2
#define WORDS 4

static struct gr_control control;
static uint64_t payload[GPURING_MAX_SLOTS][WORDS];
static atomic_bool ended;
static atomic_ulong owners;
static _Thread_local uint64_t seed;

/* Shakes the schedule at the very points where it matters. */
void gpuring_test_step(enum step step)
{
    seed += step;
    if (random_below(&seed, 16) == 0)
        sched_yield();
}

struct actor {
    uint32_t role;
    bool early;
    uint32_t id;
    uint64_t owner, received, passed;
    struct gr_reader reader;
    struct gr_writer writer;
    pthread_t thread;
};

static void join(struct actor *actor)
{
    actor->owner = ++owners;
    actor->id = OK(gr_join(
        &control, &(struct gr_join_request){actor->owner, actor->role, 1, .group = "group"}));
    if (actor->role == GPURING_PRODUCER)
        gr_writer_start(&actor->writer, &control, actor->id);
    else
        gr_reader_start(&actor->reader, &control, actor->id, GR_START_NEXT, 0);
}

static enum gr_outcome attempt(struct actor *actor, struct gr_take *take)
{
    return actor->role == GPURING_PRODUCER ? gr_writer_claim(&actor->writer, &take->slot)
                                           : gr_reader_next(&actor->reader, actor->early, take);
}

/* Gives false at the end of the stream. A lost wake-up shows as a sleep that runs its course. */
static bool obtain(struct actor *actor, struct gr_take *take)
{
    enum gr_side side = actor->role == GPURING_PRODUCER ? GR_PRODUCERS : GR_CONSUMERS;
    struct gr_wakeup wakeup = gr_wakeup_of(&control, actor->id, side, GR_ON_SEMAPHORE);
    int64_t deadline = gr_now() + PATIENCE;
    enum gr_outcome outcome = attempt(actor, take);

    while (outcome == GR_WAIT_WAKEUP || outcome == GR_WAIT_GPU) {
        gr_wakeup_arm(&wakeup);
        outcome = attempt(actor, take);
        if (outcome == GR_WAIT_WAKEUP)
            gr_wakeup_sleep(&wakeup, deadline);
        gr_wakeup_disarm(&wakeup);
        if (outcome == GR_WAIT_GPU)
            sched_yield();
        if (gr_now() >= deadline)
            ck_abort_msg("a member with role %u was never woken", actor->role);
    }
    return outcome == GR_READY;
}

static void write_payload(uint32_t slot, uint64_t value)
{
    for (int i = 0; i < WORDS; i++)
        payload[slot][i] = value;
}

static void produce_one(struct actor *actor, uint32_t slot, bool dying)
{
    uint64_t value = (uint64_t)gr_now(), fence = gr_fence_issue(&control, slot, actor->id);

    control.slots[slot].source_number = value;
    gr_writer_announce(&actor->writer, slot, gr_writer_publish(&actor->writer, slot, fence));
    if (dying)
        return;
    write_payload(slot, value);
    gr_fence_signal(&control, slot, actor->id, fence);
}

static void consume_one(struct actor *actor, const struct gr_take *take)
{
    uint64_t value = control.slots[take->slot].source_number, fence = take->progress.fence;
    bool is_stage = actor->role == GPURING_STAGE;

    if (is_stage) {
        control.slots[take->slot].source_number = value + 1;
        gr_reader_pass_on(&actor->reader, take, GR_QUEUED);
    } else {
        fence = gr_fence_issue(&control, take->slot, actor->id);
    }
    gr_reader_release(&actor->reader, take->slot);

    while (take->on_gpu && !gr_fence_is_signalled(&control, take->slot, take->progress.writer,
                                                  take->progress.fence))
        sched_yield();
    if (!take->on_gpu || gr_recovery_verify(&control, take->sequence) == 0)
        for (int i = 0; i < WORDS; i++)
            if (payload[take->slot][i] != value)
                ck_abort_msg("role %u got a torn frame", actor->role);
    if (is_stage)
        write_payload(take->slot, value + 1);
    gr_fence_signal(&control, take->slot, actor->id, fence);
}

static void *act(void *argument)
{
    struct actor *actor = argument;
    struct gr_take take;

    while (actor->role == GPURING_PRODUCER && actor->received++ < FRAMES && obtain(actor, &take))
        produce_one(actor, take.slot, false);
    while (actor->role != GPURING_PRODUCER && obtain(actor, &take)) {
        if (actor->role == GPURING_WORKER && take.sequence < MAX_FRAMES)
            ck_assert_uint_eq(board->taken[take.sequence]++, 0);
        if (actor->role < GPURING_WORKER)
            ck_assert_uint_eq(take.sequence,
                              actor->received + (actor->passed += take.skipped + take.lost));
        actor->received++;
        consume_one(actor, &take);
    }
    gr_retire(&control, actor->id);
    return NULL;
}

static void *reclaim(void *actor)
{
    gr_recovery_reclaim(&control, ((struct actor *)actor)->owner);
    return NULL;
}

/* Members of every kind join, take a frame and die with it, and two survivors race to reclaim each.
 */
static void *keep_dying(void *unused)
{
    static struct actor victim;
    struct gr_take take;
    pthread_t rival;

    while (!ended) {
        victim.role = random_below(&seed, GPURING_PRODUCER + 1);
        if (victim.role == GPURING_STAGE && control.shape.stages == 0)
            continue;
        join(&victim);
        if (attempt(&victim, &take) == GR_READY && victim.role == GPURING_PRODUCER)
            produce_one(&victim, take.slot, true);
        ck_assert_int_eq(pthread_create(&rival, NULL, reclaim, &victim), 0);
        reclaim(&victim);
        ck_assert_int_eq(pthread_join(rival, NULL), 0);
    }
    return unused;
}

static void *format_block(uint32_t slots, uint32_t stages)
{
    struct gr_shape shape = {.slots = slots, .stages = stages, .max_slot_size = 1};
    void *block;
    size_t size;

    size = gr_control_size(&shape);
    block = aligned_alloc(GR_LINE, size);
    ck_assert_ptr_nonnull(block);
    gr_control_format(memset(block, 0, size), &shape);
    OK(gr_control_bind(&control, block, size));
    return block;
}

TEST_EACH(every_kind_of_member_races_on_one_block, ANYWHERE, 4)
{
    static struct actor cast[] = {
        {.role = GPURING_PRODUCER}, {.role = GPURING_PRODUCER},
        {.role = GPURING_LOSSLESS}, {.role = GPURING_LOSSLESS, .early = true},
        {.role = GPURING_LOSSY},    {.role = GPURING_LATEST},
        {.role = GPURING_WORKER},   {.role = GPURING_WORKER},
        {.role = GPURING_STAGE},    {.role = GPURING_STAGE},
    };
    bool staged = _i & 1, deadly = _i & 2;
    int count = COUNT(cast) - (staged ? 0 : 2);
    void *block = format_block(7, staged);
    static struct actor anchor = {.role = GPURING_PRODUCER}; /* the stream ends when it leaves */
    pthread_t reaper;

    join(&anchor);
    for (int i = 0; i < count; i++)
        join(&cast[i]);
    for (int i = 0; i < count; i++)
        ck_assert_int_eq(pthread_create(&cast[i].thread, NULL, act, &cast[i]), 0);
    ended = !deadly;
    ck_assert_int_eq(pthread_create(&reaper, NULL, keep_dying, NULL), 0);
    for (int i = 0; i < count; i++) {
        if (i == PRODUCERS) {
            ended = true;
            ck_assert_int_eq(pthread_join(reaper, NULL), 0);
            gr_retire(&control, anchor.id);
        }
        ck_assert_int_eq(pthread_join(cast[i].thread, NULL), 0);
    }

    for (struct actor *actor = cast + PRODUCERS; actor->role < GPURING_WORKER; actor++) {
        struct gr_cursor *cursor = actor->reader.cursor;

        ck_assert_uint_eq(actor->received + cursor->skipped + cursor->lost, gr_log_head(&control));
        ck_assert(actor->role != GPURING_LOSSLESS || cursor->skipped == 0);
    }
    if (!deadly)
        for (int i = 0; i < PRODUCERS * FRAMES; i++)
            ck_assert_uint_eq(board->taken[i], 1);
    for (uint32_t slot = 0; slot < control.shape.slots; slot++)
        ck_assert_int_eq(gr_slot_reusable(&control, slot, control.slots[slot].holders, false),
                         GR_READY);
    free(block);
}
