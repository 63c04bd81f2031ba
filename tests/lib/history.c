/* What members keep of their past: labels, histograms and spans. */
#include <pthread.h>
#include <sys/resource.h>

#include "harness/harness.h"

#define KEPT 256
#define PERIOD_BITS 31 /* the slowest span of each period is kept too */

static struct gpuring_activity activity_of(uint32_t id)
{
    struct gpuring_activity activity = {.struct_size = sizeof activity};

    OK(gpuring_get_activity(me.ring, id, &activity));
    return activity;
}

static struct gpuring_span span;

static int try_next(struct gpuring_span_cursor *cursor)
{
    span.struct_size = sizeof span;
    return gpuring_next_span(me.ring, cursor, &span);
}

struct search {
    uint32_t member;
    uint64_t sequence;
    int found;
};

static int match(const struct gpuring_span *seen, void *context)
{
    struct search *search = context;

    if (seen->member == search->member && seen->frame.ring &&
        seen->frame.sequence == search->sequence) {
        span = *seen;
        search->found++;
    }
    return 0;
}

/* How many spans a member has of a frame. The last is left in span. */
static int find_span(uint32_t member, uint64_t sequence)
{
    struct search search = {member, sequence, 0};

    OK(gpuring_list_spans(me.ring, match, &search));
    return search.found;
}

static void cycle(int count)
{
    while (count-- > 0) {
        OK(gpuring_publish(reserve(me.producer), GPURING_NO_STREAM));
        OK(gpuring_release(acquire(me.consumer), GPURING_NO_STREAM));
    }
}

TEST(a_label_is_the_members_own_or_else_the_processes, ANYWHERE)
{
    create();
    ck_assert_str_eq(producer_info(producer()).label, program_invocation_short_name);
    gpuring_label_process(text("a\033\xff%059d\xc3\xa9", 0));
    ck_assert_str_eq(consumer_info(consumer()).label, text("a??%059d", 0));
    SYS(setenv("GPURING_LABEL", "from outside", 1));
    ck_assert_str_eq(consumer_info(consumer()).label, "from outside");
    ck_assert_str_eq(producer_info(producer(.label = "cam \xc3\xa9")).label, "cam \xc3\xa9");
    FAILS(try_consumer(.label = "a\nb"), -EINVAL, "label");
    FAILS(try_producer(.label = text("%064d", 0)), -EINVAL, "label", "63");
    SYS(unsetenv("GPURING_LABEL"));
    gpuring_label_process(NULL);
    ck_assert_str_eq(consumer_info(consumer()).label, program_invocation_short_name);
}

TEST(a_follower_keeps_its_label, ANYWHERE)
{
    char label[] = "tracker";

    create(.slots = 2);
    OK(try_consumer(.flags = GPURING_FOLLOW, .label = label));
    label[0] = 'x';
    create(.slots = 3, .flags = GPURING_REPLACE);
    FAILS(try_acquire(me.consumer, PATIENCE), -ESTALE, "moved");
    ck_assert_str_eq(consumer_info(me.consumer).label, "tracker");
}

TEST(workers_count_their_own_frames_and_times, ANYWHERE)
{
    create();
    struct gpuring_consumer *slow = consumer(.role = GPURING_WORKER, .group = "g"),
                            *quick = consumer(.role = GPURING_WORKER, .group = "g");
    expect_nothing(slow);
    ck_assert_int_gt(activity_of(0).waiting_since_ns, 0);
    nap(MOMENT);
    send_frames(producer(), 4);
    settle();
    struct gpuring_frame *held = acquire(slow);
    ck_assert_int_ge(activity_of(0).holding_since_ns, held->publish_time_ns);
    nap(MOMENT);
    release(held);
    expect(quick, 1, 2);
    OK(gpuring_cancel(acquire(quick), GPURING_NO_STREAM));

    struct gpuring_activity first = activity_of(0), second = activity_of(1);
    ck_assert(first.holds.count == 1 && first.cancelled == 0);
    ck_assert(second.holds.count == 3 && second.cancelled == 1);
    ck_assert(!first.waiting_since_ns && !first.holding_since_ns);
    ck_assert(first.waits.sum_ns >= MOMENT && first.holds.max_ns >= MOMENT);
    ck_assert(second.waits.buckets[0] == 3 && second.delays.sum_ns >= 3 * MOMENT);
    for (uint32_t i = 1; i < GPURING_HISTOGRAM_BUCKETS; i++) {
        int64_t ns = (int64_t)first.holds.max_ns;
        ck_assert_int_gt(gpuring_bucket_end(i), gpuring_bucket_end(i - 1));
        ck_assert_uint_eq(first.holds.buckets[i],
                          gpuring_bucket_end(i - 1) <= ns && ns < gpuring_bucket_end(i));
    }
    ck_assert_int_eq(gpuring_bucket_end(GPURING_HISTOGRAM_BUCKETS - 5), INT64_C(1) << 36);
    FAILS(gpuring_get_activity(me.ring, 3, &first), -ENOENT, "keeps its activity");
}

TEST(a_slow_span_outlasts_the_recent_ones_and_a_cursor_counts_what_it_missed, ANYWHERE)
{
    struct gpuring_span_cursor cursor = {0};
    uint64_t next[2] = {10, 10};

    create();
    OK(try_consumer(.label = "reader"));
    OK(gpuring_publish(reserve(producer()), GPURING_NO_STREAM));
    struct gpuring_frame *frame = acquire(me.consumer);
    int64_t published = frame->publish_time_ns;
    ck_assert_int_eq(find_span(0, 0), 1);
    ck_assert(span.ended_ns == 0 && span.published_ns == published);
    nap(10 * MOMENT);
    OK(gpuring_release(frame, GPURING_NO_STREAM));
    ck_assert_int_eq(find_span(0, 0), 1);
    cycle(KEPT + 9);

    ck_assert_int_eq(find_span(0, 0), 1);
    ck_assert_int_ge(span.ended_ns - span.taken_ns, 10 * MOMENT);
    ck_assert_str_eq(span.label, "reader");
    while (try_next(&cursor) == 0)
        ck_assert_uint_eq(span.frame.sequence, next[span.member]++);
    ck_assert(next[0] == KEPT + 10 && next[1] == KEPT + 10 && cursor.missed == 20);
    FAILS(try_next(&cursor), -EAGAIN, "no new span");
}

TEST(a_death_ends_its_holds_and_they_outlast_a_restart, ANYWHERE)
{
    struct gpuring_span_cursor cursor = {0};
    int deaths = 0;

    create();
    OK(try_producer());
    in(spawn(), attach_only, 0); /* a second survivor */
    struct peer *peer = make_consumer(spawn(), SIZED(gpuring_consumer_options));
    pid_t pid = peer->pid;
    send_frames(me.producer, 2);
    in(in(peer, expect_n, 1), hold_n, 1);
    nap(10 * MOMENT);
    kill_peer(peer);
    EVENTUALLY(members() == 1 && find_span(1, 1));
    ck_assert(find_span(1, 0) == 1 && span.pid == pid && !span.flags);
    int64_t first_period = span.ended_ns >> PERIOD_BITS;
    while (try_next(&cursor) == 0)
        deaths += span.flags == (GPURING_SPAN_DIED | GPURING_SPAN_CANCELLED);
    ck_assert_int_eq(deaths, 1);

    leave(consumer()); /* with no spans to keep */
    struct gpuring *own = me.ring;
    attach(.flags = GPURING_OBSERVE);
    release(acquire(consumer(.role = GPURING_LATEST, .flags = GPURING_START_NEWEST)));
    leave(me.consumer);
    me.ring = own;
    ck_assert_uint_eq(consumer_info(consumer()).id, 1);
    ck_assert_uint_eq(activity_of(1).holds.count, 0);
    cycle(KEPT);
    ck_assert(find_span(1, 1) == 1);
    ck_assert(span.pid == pid && span.flags & GPURING_SPAN_DIED);
    ck_assert_int_ge(span.ended_ns - span.taken_ns, 10 * MOMENT);
    if (span.ended_ns >> PERIOD_BITS == first_period)
        ck_assert_int_eq(find_span(1, 0), 0);
    ck_assert(find_span(1, KEPT) == 1 && span.pid == getpid());
}

TEST(a_capture_time_from_a_recording_or_another_machine_is_left_out, ANYWHERE)
{
    create();
    OK(try_consumer() + try_producer());
    for (uint64_t is_carried = 0; is_carried < 2; is_carried++) {
        struct gpuring_frame *frame = reserve(me.producer);
        frame->capture_clock = GPURING_CLOCK_ARRIVAL;
        frame->capture_time_ns = 1;
        frame->source_id.ring = is_carried;
        publish(frame);
        struct gpuring_frame *picture = acquire(me.consumer), *result = reserve(me.producer);
        OK(gpuring_origin_of(picture, &result->origin));
        publish(result);
        release(picture);
        release(acquire(me.consumer));
        ck_assert(find_span(1, 2 * is_carried) && span.capture_time_ns == !is_carried);
        ck_assert(find_span(1, 2 * is_carried + 1) && span.capture_time_ns == !is_carried);
        ck_assert_int_gt(span.origin_published_ns, 0);
    }
}

TEST(a_parent_is_the_origins_or_else_a_guess, ANYWHERE)
{
    create();
    OK(try_consumer());
    send_frames(producer(), 1);
    struct gpuring_frame *picture = acquire(me.consumer);
    send_frames(me.producer, 1);
    ck_assert(find_span(1, 1) == 1 && !span.parent.ring); /* its own ring's frames are replies */
    struct gpuring_frame_id id = picture->id;

    OK(create_ring("boxes", SIZED(gpuring_options)));
    OK(gpuring_origin_of(picture, &reserve(producer())->origin));
    publish(me.frame);
    send_frames(me.producer, 1);
    release(picture);
    send_frames(me.producer, 1);
    ck_assert(find_span(0, 0) == 1 && span.parent.ring == id.ring && !span.flags);
    ck_assert_uint_eq(span.origin.ring, id.ring);
    ck_assert(find_span(0, 1) == 1 && span.parent.ring == id.ring && !span.origin.ring);
    ck_assert_uint_eq(span.flags, GPURING_SPAN_GUESSED);
    ck_assert(find_span(0, 2) == 1 && !span.parent.ring && !span.flags);
}

TEST(a_frame_that_is_found_has_not_queued, ANYWHERE)
{
    struct gpuring_frame_origin origin;
    struct gpuring_frame *found;

    create();
    OK(try_consumer(.role = GPURING_LATEST));
    send_frames(producer(), 1);
    OK(gpuring_origin_of(acquire(me.consumer), &origin));
    release(me.frame);
    OK(gpuring_consumer_find(me.consumer, &origin, PATIENCE, &found, NULL));
    ck_assert(find_span(0, 0) == 2 && span.flags == GPURING_SPAN_FOUND);
    release(found);
    ck_assert(activity_of(0).holds.count == 2 && activity_of(0).delays.count == 1);
}

TEST(spans_show_gpu_work, NEEDS_CUDA)
{
    create();
    OK(try_consumer());
    struct gpuring_frame *frame = reserve(producer());
    stall(WRITING);
    publish(frame);
    ck_assert_int_eq(find_span(1, 0), 1);
    FAILS(gpuring_verify_span(me.ring, &span), -EINPROGRESS, "GPU work");
    nap(MOMENT);
    expect_nothing(me.consumer);
    unstall(WRITING);
    expect(me.consumer, 0, 1);
    OK(gpuring_verify_span(me.ring, &span));
    ck_assert_int_eq(find_span(0, 0), 1);
    ck_assert_int_ge(span.on_gpu_ns - span.published_ns, MOMENT);
}

TEST(a_member_with_no_room_for_a_history_does_without, ANYWHERE)
{
    struct gpuring_activity activity = {.struct_size = sizeof activity};
    struct rlimit limit;

    create();
    SYS(getrlimit(RLIMIT_FSIZE, &limit));
    SYS(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ring_status().control_size, limit.rlim_max}));
    int errors = try_consumer() + try_producer();
    SYS(setrlimit(RLIMIT_FSIZE, &limit));
    OK(errors);
    cycle(3);
    FAILS(gpuring_get_activity(me.ring, 0, &activity), -ENOENT, "keeps its activity");
}

#define RACED 20000

static void *read_spans(void *ring)
{
    struct gpuring_span_cursor cursor = {0};
    struct gpuring_span seen = {.struct_size = sizeof seen};
    uintptr_t torn = 0;

    for (uint64_t count = 0; count + cursor.missed < 2 * RACED;) {
        if (gpuring_next_span(ring, &cursor, &seen) < 0)
            continue;
        count++;
        torn += seen.frame.sequence + 1 != cursor.next[seen.member] ||
                seen.slot != seen.frame.sequence % 7 || seen.published_ns > seen.ended_ns ||
                seen.taken_ns > seen.ended_ns;
    }
    return (void *)torn;
}

TEST(every_span_is_given_whole_or_counted, ANYWHERE)
{
    pthread_t thread;
    void *torn;

    create(.slots = 7);
    OK(try_consumer() + try_producer());
    OK(-pthread_create(&thread, NULL, read_spans, me.ring));
    cycle(RACED);
    pthread_join(thread, &torn);
    ck_assert_ptr_null(torn);
}
