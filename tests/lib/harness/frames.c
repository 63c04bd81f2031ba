/* Frames whose every byte is written by one kernel and checked by another. */
#include "harness.h"

#define MAX_STALLS 1024

/* It lasts as long as the process, because a real context is slow to make. */
static struct {
    struct kit *kit;
    gpuring_stream streams[STREAMS];
    volatile uint64_t *wrong, *flags, *gate[STREAMS];
    int stalls;
} work;

struct kit *kit(void)
{
    if (!work.kit) {
        KIT(kit_open(memory_kind(), 0, &work.kit));
        for (int i = 0; i < STREAMS; i++)
            KIT(kit_stream_new(work.kit, &work.streams[i]));
        KIT(kit_words_new(work.kit, 1 + MAX_STALLS, &work.wrong));
        work.flags = work.wrong + 1;
    }
    return work.kit;
}

gpuring_stream stream(enum stream which)
{
    kit();
    return work.streams[which];
}

kit_symbol driver_symbol(const char *name)
{
    kit_symbol symbol = kit_lookup(kit(), name);

    ck_assert_msg(symbol, "the driver lacks %s", name);
    return symbol;
}

void stall(enum stream which)
{
    gpuring_stream stalled = stream(which);

    ck_assert_int_lt(work.stalls, MAX_STALLS);
    work.gate[which] = &work.flags[work.stalls++];
    KIT(kit_gate(work.kit, stalled, work.gate[which]));
}

void unstall(enum stream which)
{
    __atomic_store_n(work.gate[which], 1, __ATOMIC_SEQ_CST);
}

void unstall_all(void)
{
    for (int i = 0; i < STREAMS; i++)
        if (work.gate[i])
            unstall(i);
}

void queue_a_fault(void)
{
    stall(WRITING);
    KIT(kit_fault(kit(), stream(WRITING)));
}

void let_it_fault(void)
{
    unstall(WRITING);
    ck_assert_int_eq(kit_stream_sync(kit(), stream(WRITING)), -EIO);
}

uint64_t wrong_bytes(void)
{
    KIT(kit_stream_sync(kit(), stream(READING)));
    return __atomic_exchange_n(work.wrong, 0, __ATOMIC_SEQ_CST);
}

void settle(void)
{
    for (int i = 0; i < STREAMS; i++)
        KIT(kit_stream_sync(kit(), stream(i)));
    ck_assert_uint_eq(wrong_bytes(), 0);
}

void end_work(void)
{
    unstall_all();
    if (work.kit)
        settle();
}

int try_reserve(struct gpuring_producer *producer, int64_t timeout_ns)
{
    return gpuring_reserve(producer, timeout_ns, &me.frame);
}

int try_acquire(struct gpuring_consumer *consumer, int64_t timeout_ns)
{
    return gpuring_acquire(consumer, stream(READING), timeout_ns, &me.frame);
}

struct gpuring_frame *reserve(struct gpuring_producer *producer)
{
    OK(try_reserve(producer, PATIENCE));
    return me.frame;
}

struct gpuring_frame *acquire(struct gpuring_consumer *consumer)
{
    OK(try_acquire(consumer, PATIENCE));
    return me.frame;
}

void fill(struct gpuring_frame *frame, enum stream on)
{
    frame->source_number = me.sent++;
    frame->source_time_ns = (int64_t)kit_now_ns();
    KIT(kit_fill(kit(), stream(on), frame->data, frame->used, frame->source_time_ns));
}

void check(const struct gpuring_frame *frame)
{
    gpuring_stream on = stream(READING);

    KIT(kit_check(work.kit, on, frame->data, frame->used, frame->source_time_ns, work.wrong));
}

void publish(struct gpuring_frame *frame)
{
    fill(frame, WRITING);
    OK(gpuring_publish(frame, stream(WRITING)));
}

void release(struct gpuring_frame *frame)
{
    check(frame);
    OK(gpuring_release(frame, stream(READING)));
}

void pass_on(struct gpuring_frame *frame)
{
    uint64_t seed = frame->source_time_ns++;

    frame->metadata_used++;
    KIT(kit_transform(kit(), stream(WRITING), frame->data, frame->used, seed, seed + 1));
    OK(gpuring_release(frame, stream(WRITING)));
}

void send_size(struct gpuring_producer *producer, uint64_t size)
{
    OK(gpuring_reserve_size(producer, size, PATIENCE, &me.frame));
    publish(me.frame);
}

void send_frames(struct gpuring_producer *producer, long count)
{
    while (count-- > 0)
        publish(reserve(producer));
}

void expect(struct gpuring_consumer *consumer, uint64_t first, long count)
{
    for (long i = 0; i < count; i++) {
        ck_assert_uint_eq(acquire(consumer)->sequence, first + i);
        release(me.frame);
    }
    ck_assert_uint_eq(wrong_bytes(), 0);
}

void expect_nothing(struct gpuring_consumer *consumer)
{
    FAILS(try_acquire(consumer, MOMENT), -ETIMEDOUT);
}

static void compare_counts(struct gpuring_member_info before, struct gpuring_member_info after,
                           struct tally *tally)
{
    ck_assert_uint_eq(after.received + after.skipped + after.lost, after.next - after.first);
    ck_assert_uint_eq(after.received - before.received, tally->received);
    /* No frame reports those that were passed over after the last one. */
    ck_assert_uint_ge(after.skipped - before.skipped, tally->skipped);
    ck_assert_uint_ge(after.lost - before.lost, tally->lost);
    tally->skipped = after.skipped - before.skipped;
    tally->lost = after.lost - before.lost;
}

struct tally drain(struct gpuring_consumer *consumer)
{
    struct gpuring_member_info before = consumer_info(consumer);
    bool shares = before.role == GPURING_WORKER || before.role == GPURING_STAGE;
    uint32_t stages = before.role == GPURING_STAGE ? before.stage : ring_status().stages;
    uint64_t next = before.next;
    struct tally tally = {0};

    while (!(tally.ending = try_acquire(consumer, PATIENCE))) {
        struct gpuring_frame *frame = me.frame;

        if (shares)
            ck_assert_uint_ge(frame->sequence, next);
        else
            ck_assert_uint_eq(frame->sequence, next + frame->skipped + frame->lost);
        ck_assert_uint_eq(frame->metadata_used, stages);
        next = frame->sequence + 1;
        tally.received++;
        tally.skipped += frame->skipped;
        tally.lost += frame->lost;
        tally.dropped += frame->dropped;
        if (before.role == GPURING_WORKER && frame->sequence < MAX_FRAMES)
            board->taken[frame->sequence]++;
        if (before.role == GPURING_STAGE)
            pass_on(frame);
        else
            release(frame);
    }
    ck_assert_msg(tally.ending == -EPIPE || tally.ending == -EOWNERDEAD || tally.ending == -ESTALE,
                  "reading ended with %d: %s", tally.ending, gpuring_error());
    ck_assert_uint_eq(wrong_bytes(), 0);
    if (!shares)
        compare_counts(before, consumer_info(consumer), &tally);
    return tally;
}
