// Owners, loops, timeouts and parts, when nothing goes wrong.
#include "fixture.hpp"

#include <limits>
#include <set>
#include <thread>
#include <type_traits>
#include <unordered_set>

template <class... Types>
constexpr bool move_only = ((std::is_nothrow_move_constructible_v<Types> &&
                             std::is_nothrow_move_assignable_v<Types> &&
                             std::is_nothrow_destructible_v<Types> &&
                             !std::is_copy_constructible_v<Types> &&
                             !std::is_copy_assignable_v<Types>)&&...);
static_assert(move_only<gx::ring, gx::producer, gx::consumer, gx::frame>);

constexpr std::int64_t ns(gx::time_limit limit)
{
    return limit.ns();
}

using real_seconds = std::chrono::duration<double>;
using real = std::numeric_limits<double>;
static_assert(ns(1500ms) == 1'500'000'000 && ns(0.25s) == 250'000'000 && ns(1ns) == 1);
static_assert(ns(24h * 365) == 31'536'000'000'000'000);
static_assert(ns(0s) == 0 && ns(-1ns) == 0 && ns(std::chrono::hours::min()) == 0);
static_assert(ns(0.001ns) == 1 && ns(std::chrono::duration<int, std::pico>(1)) == 1);
static_assert(ns(gx::forever) == GPURING_FOREVER);
static_assert(ns(std::chrono::hours::max()) == GPURING_FOREVER);
static_assert(ns(std::chrono::duration<std::uint64_t, std::nano>::max()) == GPURING_FOREVER);
static_assert(!std::is_convertible_v<int, gx::time_limit>);

START_TEST(timeouts_beyond_the_range_of_a_double)
{
    ck_assert_int_eq(ns(real_seconds::max()), GPURING_FOREVER);
    ck_assert_int_eq(ns(real_seconds(real::infinity())), GPURING_FOREVER);
    ck_assert_int_eq(ns(real_seconds(-real::infinity())), 0);
    ck_assert_int_eq(ns(real_seconds(real::quiet_NaN())), 0);
}

START_TEST(a_loop_gets_every_frame_through_one_slot)
{
    const gx::ring ring = make_ring(1);
    gx::consumer consumer(gx::ring::open("cpp"), stream);
    std::thread sender([&] {
        gx::producer producer(ring, stream);
        producer.wait_consumers(1);
        for (std::uint64_t seed = 0; seed < 20; seed++)
            send(producer, seed);
    });

    std::uint64_t count = 0;
    for (const gx::frame &frame : consumer) {
        ck_assert_uint_eq(frame->source_number, count);
        assert_pattern(frame->data, frame->used, count++);
    }
    sender.join();
    ck_assert_uint_eq(count, 20);
}

START_TEST(a_loop_may_keep_or_release_its_frame)
{
    const gx::ring ring = make_ring(4);
    gx::consumer consumer(ring, stream);
    gx::producer producer(ring, stream);
    for (std::uint64_t seed = 0; seed < 4; seed++)
        send(producer, seed);
    producer = {};

    gx::frame kept;
    int count = 0;
    for (gx::frame &frame : consumer) {
        if (++count == 4)
            frame.release();
        else
            kept = std::move(frame);
    }
    ck_assert_int_eq(count, 4);
    consumer = {};
    assert_pattern(kept->data, slot_size, 2);
}

START_TEST(a_following_loop_goes_on_in_the_new_ring)
{
    gx::ring ring = make_ring(2);
    gx::consumer follower = make_consumer(ring, GPURING_LOSSLESS, GPURING_FOLLOW);
    gx::consumer stayer(ring, stream);
    gx::producer producer(ring, stream);
    send(producer, 0);
    receive(stayer, 0);
    ring = make_ring(3, 0, GPURING_REPLACE);
    producer = gx::producer(ring, stream);
    producer.wait_consumers(1, patience);
    send(producer, 1);

    std::uint64_t count = 0;
    for (const gx::frame &frame : follower) {
        assert_pattern(frame->data, slot_size, count);
        if (++count == 2)
            break;
    }
    ck_assert_uint_eq(count, 2);
    ck_assert_int_eq(thrown_by([&] { stayer.begin(); }), ESTALE);
}

START_TEST(a_stage_that_leaves_its_loop_passes_on_only_what_it_released)
{
    const gx::ring ring = make_ring(2, 1);
    gx::consumer stage = make_consumer(ring, GPURING_STAGE), reader(ring, stream);
    gx::producer producer(ring, stream);
    send(producer, 1);
    send(producer, 2);

    for ([[maybe_unused]] gx::frame &frame : stage)
        break;
    for (gx::frame &frame : stage) {
        frame.release();
        break;
    }
    const gx::frame frame = reader.acquire(patience);
    ck_assert(frame->source_number == 2 && frame->skipped == 1);
}

static gx::ring make_growing_ring(std::uint32_t stages)
{
    gpuring_options options{};
    options.memory = memory;
    options.stages = stages;
    options.max_slot_size = 1 << 24;
    return gx::ring::create("cpp", options);
}

START_TEST(a_ring_with_no_size_grows_under_its_reader)
{
    const gx::ring ring = make_growing_ring(0);
    gx::consumer consumer(ring, stream);
    gx::producer producer(ring, stream);
    const std::uint64_t sizes[] = {64, 1 << 16, 1 << 22};
    std::error_code error;

    ck_assert_ptr_null(ring.describe_memory().base);
    for (const std::uint64_t size : sizes) {
        const gx::frame frame = producer.reserve_size(size);
        ck_assert_int_eq(kit_fill(work, stream, frame->data, size, size), 0);
    }
    ck_assert(!producer.reserve_size(1 << 25, 0s, error) && error == std::errc::no_space_on_device);
    ck_assert_uint_eq(ring.describe_memory().slot_size, 1 << 22);

    for (std::uint32_t n = 0; n < 3; n++) {
        const gx::frame frame = consumer.acquire(patience);
        const gpuring_memory its = frame.memory();
        ck_assert(frame->used == sizes[n] && its.generation == n);
        assert_pattern(static_cast<const char *>(its.base) + frame->offset, sizes[n], sizes[n]);
    }
}

START_TEST(a_part_that_does_not_fit_grows_the_ring)
{
    constexpr std::int64_t large = 1 << 22;
    const gx::ring ring = make_growing_ring(1);
    gx::consumer stage = make_consumer(ring, GPURING_STAGE), reader(ring, stream);
    gx::producer producer(ring, stream);
    send(producer, 1);

    gx::frame frame = stage.acquire(patience);
    const gpuring_part mask = frame.add_part("mask", gx::tensor(GPURING_UINT, 8, {large}));
    ck_assert_int_eq(kit_fill(work, stream, mask.data, large, 2), 0);
    frame.release();
    frame = reader.acquire(patience);
    assert_pattern(frame->data, slot_size, 1);
    assert_pattern(frame.find_part("mask").value().data, large, 2);
}

START_TEST(ids_tell_frames_apart_across_restarts)
{
    std::set<gpuring_frame_id> sorted;
    std::unordered_set<gpuring_frame_id> hashed;

    for (int run = 0; run < 2; run++) {
        const gx::ring ring = make_ring(2);
        gx::consumer one(ring, stream), other(ring, stream);
        gx::producer producer(ring, stream);
        for (int n = 0; n < 2; n++) {
            send(producer, 1);
            const gpuring_frame_id id = one.acquire(patience)->id;
            ck_assert(id == other.acquire(patience)->id && id != gpuring_frame_id{});
            ck_assert(sorted.insert(id).second && hashed.insert(id).second && hashed.count(id));
        }
    }
}

START_TEST(a_producer_may_be_live_and_alone)
{
    const gx::ring ring = make_ring(4);
    gpuring_producer_options options{};
    options.flags = GPURING_PRODUCER_LIVE | GPURING_PRODUCER_ALONE;
    gx::consumer slow(ring, stream);
    gx::producer producer(ring, stream, options);

    ck_assert_int_eq(thrown_by([&] { (void)gx::producer(ring, stream, options); }), EBUSY);
    for (std::uint64_t seed = 0; seed < 10; seed++)
        send(producer, seed);
    ck_assert_uint_eq(slow.acquire(patience)->skipped, 6);
}

START_TEST(each_frame_goes_back_once)
{
    const gx::ring ring = make_ring(4);
    gpuring_producer_options options{};
    options.max_holds = 2;
    gx::producer producer(ring, stream, options);

    gx::frame first = producer.reserve(patience);
    gx::frame second = std::move(first);
    gx::frame &same = second;
    second = std::move(same);
    first = {};
    ck_assert_uint_eq(published(ring), 0);
    second = producer.reserve(patience);
    ck_assert_uint_eq(published(ring), 1);
    second.cancel();
    ck_assert(!second);
    second = producer.reserve(patience);
    second.publish();
    ck_assert(!second);
    gpuring_frame *bare = producer.reserve(patience).detach();
    ck_assert_uint_eq(published(ring), 2);
    ck_assert_int_eq(gpuring_publish(bare, stream), 0);
}

START_TEST(a_frame_outlives_its_producer_and_ring)
{
    gx::consumer consumer(make_ring(2), stream);
    gx::frame frame = gx::producer(gx::ring::open("cpp", 0s), stream).reserve();

    ck_assert_int_eq(kit_fill(work, stream, frame->data, slot_size, 7), 0);
    frame = {};
    receive(consumer, 7);
    ck_assert(!consumer.acquire(patience));
}

START_TEST(polling_does_not_throw)
{
    const gx::ring ring = make_ring(1);
    gx::consumer consumer(ring, stream);
    gx::producer producer(ring, stream);
    std::error_code error;

    ck_assert(!consumer.acquire(-1ns, error) && error == std::errc::timed_out);
    ck_assert(producer.reserve(0s, error) && !error);
    ck_assert(!producer.reserve(0.5ns, error) && error == std::errc::timed_out);
    ck_assert(consumer.acquire(patience, error) && !error);
    gpuring_consumer_interrupt(consumer.get(), 1);
    ck_assert(!consumer.acquire(gx::forever, error) && error == std::errc::operation_canceled);
    gpuring_consumer_interrupt(consumer.get(), 0);
    producer = {};
    ck_assert(!consumer.acquire(patience, error) && !error);
}

START_TEST(parts_arrive_by_name_and_index)
{
    const gx::ring ring = make_ring(1);
    gx::consumer consumer(ring, stream);
    gx::producer producer(ring, stream);
    {
        gx::frame frame = producer.reserve();
        const gpuring_part image = frame.add_part("image", gx::image(GPURING_RGB24, 8, 5));
        const gpuring_part boxes = frame.add_part("boxes", gx::tensor(GPURING_FLOAT, 32, {3, 4}));
        ck_assert_int_eq(kit_fill(work, stream, image.data, image.used, 1), 0);
        ck_assert_int_eq(kit_fill(work, stream, boxes.data, boxes.used, 2), 0);
        const gpuring_desc huge = gx::tensor(GPURING_UINT, 8, {slot_size});
        ck_assert_int_eq(thrown_by([&] { frame.add_part("huge", huge); }), ENOSPC);
    }

    const gx::frame frame = consumer.acquire(patience);
    ck_assert_uint_eq(frame->parts, 2);
    assert_pattern(frame.get_part(0).data, 120, 1);
    const gpuring_part boxes = frame.find_part("boxes").value();
    ck_assert_int_eq(boxes.desc.tensor.shape[0], 3);
    assert_pattern(boxes.data, 48, 2);
    ck_assert(!frame.find_part("huge"));
    ck_assert_int_eq(thrown_by([&] { frame.get_part(2); }), ENOENT);
}

// Holds up a new stream until *open is set.
START_TEST(a_frame_is_published_behind_its_stream)
{
    const gx::ring ring = make_ring(1);
    gx::consumer consumer(ring, stream);
    gx::producer producer(ring, GPURING_NO_STREAM);
    volatile std::uint64_t *open;
    {
        gx::frame frame = producer.reserve();
        frame.set_stream(gated_stream(open));
        ck_assert_int_eq(kit_fill(work, frame.stream(), frame->data, slot_size, 3), 0);
    }
    ck_assert_int_eq(thrown_by([&] { (void)consumer.acquire(20ms); }), ETIMEDOUT);
    *open = 1;
    receive(consumer, 3);
}

START_TEST(a_frame_is_released_behind_its_members_stream)
{
    const gx::ring ring = make_ring(1);
    gx::producer producer(ring, GPURING_NO_STREAM);
    gx::consumer consumer;
    volatile std::uint64_t *open;

    consumer = gx::consumer(ring, gated_stream(open));
    producer.reserve().publish();
    ck_assert(consumer.acquire(patience).get());
    ck_assert_int_eq(thrown_by([&] { (void)producer.reserve(20ms); }), ETIMEDOUT);
    *open = 1;
    producer.reserve(patience).cancel();
}

void add_frame_tests(TCase *any, TCase *cuda)
{
    tcase_add_test(any, timeouts_beyond_the_range_of_a_double);
    tcase_add_test(any, a_loop_gets_every_frame_through_one_slot);
    tcase_add_test(any, a_loop_may_keep_or_release_its_frame);
    tcase_add_test(any, a_following_loop_goes_on_in_the_new_ring);
    tcase_add_test(any, a_stage_that_leaves_its_loop_passes_on_only_what_it_released);
    tcase_add_test(any, a_ring_with_no_size_grows_under_its_reader);
    tcase_add_test(any, a_part_that_does_not_fit_grows_the_ring);
    tcase_add_test(any, ids_tell_frames_apart_across_restarts);
    tcase_add_test(any, a_producer_may_be_live_and_alone);
    tcase_add_test(any, each_frame_goes_back_once);
    tcase_add_test(any, a_frame_outlives_its_producer_and_ring);
    tcase_add_test(any, polling_does_not_throw);
    tcase_add_test(any, parts_arrive_by_name_and_index);
    if (cuda) {
        tcase_add_test(cuda, a_frame_is_published_behind_its_stream);
        tcase_add_test(cuda, a_frame_is_released_behind_its_members_stream);
    }
}
