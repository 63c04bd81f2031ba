// Sets of rings.
#include "fixture.hpp"

static gx::ring_set make_set(std::uint32_t flags)
{
    gpuring_set_options options{};
    options.flags = flags;
    return {{"left", "right"}, stream, options};
}

static gx::producer joined_producer(const std::string &name, std::uint32_t slots)
{
    gx::producer producer(make_ring(name, slots), stream);
    producer.wait_consumers(1, patience);
    return producer;
}

static gpuring_set_request full_batch()
{
    gpuring_set_request request{};
    request.fill_ns = gx::time_limit(patience).ns();
    return request;
}

START_TEST(a_set_gives_a_frame_of_each_ring_and_takes_them_back)
{
    gx::ring_set set = make_set(GPURING_SET_LOSSLESS);
    gx::producer left = joined_producer("left", 2), right = joined_producer("right", 2);

    for (std::uint64_t turn = 0; turn < 5; turn++) {
        send(right, 2 * turn + 1);
        send(left, 2 * turn);
        const std::vector<gx::frame> frames = set.acquire(patience, full_batch());
        ck_assert_uint_eq(frames.size(), 2);
        for (const gx::frame &frame : frames)
            assert_pattern(frame->data, slot_size, 2 * turn + frame.ring_index());
    }
    const gpuring_set_info info = set.describe(1).value();
    ck_assert_str_eq(info.name, "right");
    ck_assert_uint_eq(info.received, 5);
    ck_assert(!set.describe(2));
}

START_TEST(a_results_origin_finds_its_frame_until_that_is_overwritten)
{
    const gx::ring left = make_ring("left", 8), results = make_ring(2);
    gx::producer camera(left, stream), model(results, stream);
    gx::consumer pictures = make_consumer(left, GPURING_LATEST);
    gx::consumer reader = make_consumer(results, GPURING_LOSSLESS);
    gx::ring_set set = make_set(0);
    std::uint64_t slots_needed = 0;

    send(camera, 7);
    model.reserve()->origin = pictures.acquire(patience).as_origin();
    const gpuring_frame_origin origin = reader.acquire(patience)->origin;
    assert_pattern(pictures.find(origin, patience)->data, slot_size, 7);
    assert_pattern(set.find(origin, patience)->data, slot_size, 7);
    for (std::uint64_t seed = 0; seed < 40; seed++)
        send(camera, seed);
    ck_assert(!set.find(origin, patience, &slots_needed));
    ck_assert_uint_ge(slots_needed, 42);
}

START_TEST(a_sets_frames_keep_their_index_and_outlive_it)
{
    gx::ring_set set = make_set(GPURING_SET_LOSSLESS);
    gx::producer left = joined_producer("left", 2), right = joined_producer("right", 2);
    gx::frame kept[2];

    send(left, 0);
    send(right, 1);
    for (gx::frame &frame : kept) {
        std::vector<gx::frame> frames = set.acquire(patience, {}, 1);
        ck_assert_uint_eq(frames.size(), 1);
        frame = std::move(frames[0]);
    }
    set = {};
    ck_assert_uint_eq(kept[0].ring_index() + kept[1].ring_index(), 1);
    for (const gx::frame &frame : kept)
        assert_pattern(frame->data, slot_size, frame.ring_index());
}

START_TEST(a_lossless_set_ends_with_no_frames_or_throws_a_failure)
{
    gx::ring_set set = make_set(GPURING_SET_LOSSLESS);
    gx::producer left = joined_producer("left", 2), right = joined_producer("right", 2);

    if (_i)
        gpuring_producer_fail(right.get());
    left = {};
    right = {};
    ck_assert_int_eq(thrown_by([&] { ck_assert(set.acquire(patience).empty()); }),
                     _i ? EOWNERDEAD : 0);
}

START_TEST(polling_a_set_does_not_throw)
{
    gx::ring_set set = make_set(0);
    std::error_code error;

    ck_assert(set.acquire(0s, error).empty() && error == std::errc::timed_out);
    ck_assert_int_eq(thrown_by([&] { (void)set.acquire(0s); }), ETIMEDOUT);
    gx::producer right = joined_producer("right", 4);
    send(right, 7);
    const std::vector<gx::frame> frames = set.acquire(patience, error, {}, UINT32_MAX);
    ck_assert(!error && frames.size() == 1 && frames[0].ring_index() == 1);
}

static gx::set_event next_of_kind(gx::ring_set &set, gpuring_event_kind kind)
{
    gx::set_event event = set.next(patience);
    while (event.kind == GPURING_EVENT_LEFT || event.kind == GPURING_EVENT_JOINED)
        event = set.next(patience);
    ck_assert_uint_eq(event.kind, kind);
    return event;
}

START_TEST(an_event_owns_its_frame)
{
    const gpuring_consumer_options lossless{};
    gpuring_set_options options{};
    options.flags = GPURING_SET_EVENTS;
    options.reader = &lossless;
    gx::ring_set set({"left", "right"}, stream, options);
    gx::producer right = joined_producer("right", 1);
    std::error_code error;

    for (std::uint64_t seed = 0; seed < 3; seed++) {
        send(right, seed);
        const gx::set_event event = next_of_kind(set, GPURING_EVENT_FRAME);
        ck_assert_str_eq(event.name, "right");
        ck_assert_uint_eq(event.frame.ring_index(), 1);
        assert_pattern(event.frame->data, slot_size, seed);
    }
    right = {};
    ck_assert(!next_of_kind(set, GPURING_EVENT_ENDED).frame);
    while (const auto event = set.next(0s, error))
        ck_assert_uint_eq(event->kind, GPURING_EVENT_LEFT);
    ck_assert(error == std::errc::timed_out);
}

START_TEST(a_sets_frame_is_released_behind_its_stream)
{
    volatile std::uint64_t *open;
    gx::ring_set set = make_set(GPURING_SET_LOSSLESS);
    gx::producer left = joined_producer("left", 2);

    for (std::uint64_t seed = 0; seed < 2; seed++)
        send(left, seed);
    set.acquire(patience).at(0).set_stream(gated_stream(open));
    ck_assert_int_eq(thrown_by([&] { (void)left.reserve(20ms); }), ETIMEDOUT);
    *open = 1;
    left.reserve(patience).cancel();
}

START_TEST(a_set_reports_a_frame_that_could_not_go_back)
{
    gx::ring_set set = make_set(GPURING_SET_LOSSLESS);
    gx::producer left = joined_producer("left", 2);

    send(left, 1);
    std::vector<gx::frame> frames = set.acquire(patience);
    begin_capture();
    frames.clear();
    end_capture();
    ck_assert_int_eq(thrown_by([&] { (void)set.acquire(0s); }), EINVAL);
    ck_assert_int_eq(thrown_by([&] { (void)set.acquire(0s); }), ETIMEDOUT);
}

void add_set_tests(TCase *any, TCase *cuda)
{
    tcase_add_test(any, a_results_origin_finds_its_frame_until_that_is_overwritten);
    tcase_add_test(any, a_set_gives_a_frame_of_each_ring_and_takes_them_back);
    tcase_add_test(any, a_sets_frames_keep_their_index_and_outlive_it);
    tcase_add_loop_test(any, a_lossless_set_ends_with_no_frames_or_throws_a_failure, 0, 2);
    tcase_add_test(any, polling_a_set_does_not_throw);
    tcase_add_test(any, an_event_owns_its_frame);
    if (cuda) {
        tcase_add_test(cuda, a_sets_frame_is_released_behind_its_stream);
        tcase_add_test(cuda, a_set_reports_a_frame_that_could_not_go_back);
    }
}
