// Exceptions, and frames that cannot go back as they should.
#include "fixture.hpp"

#include <csignal>
#include <cstring>
#include <sys/resource.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

static int next_error(gx::consumer &consumer)
{
    return thrown_by([&] { (void)consumer.acquire(patience); });
}

static void spoil(const gx::frame &frame)
{
    frame->used = frame->capacity + 1;
}

START_TEST(an_error_has_the_librarys_message)
{
    try {
        (void)gx::ring::open("absent", 0s);
        ck_abort();
    } catch (const std::system_error &error) {
        ck_assert(error.code() == std::errc::no_such_file_or_directory);
        ck_assert(std::strstr(error.what(), gpuring_error()) &&
                  std::strstr(error.what(), "absent"));
    }
    ck_assert_int_eq(thrown_by([] { gx::tensor(GPURING_FLOAT, 32, {-1}); }), EINVAL);
    ck_assert_int_eq(thrown_by([] { gx::image(GPURING_NV12, 0, 0); }), EINVAL);
}

START_TEST(a_string_is_a_name_unless_it_holds_a_nul)
{
    const std::string name = "cpp", longer = name + '\0' + "2";
    const gpuring_desc desc = gx::tensor(GPURING_UINT, 8, {4});
    gx::frame frame = gx::producer(make_ring(name, 1), stream).reserve();

    ck_assert_uint_eq(published(gx::ring::open(name, 0s)), 0);
    frame.add_part(name, desc);
    ck_assert_uint_eq(frame.find_part(name).value().used, 4);
    ck_assert_int_eq(thrown_by([&] { make_ring(longer, 1); }), EINVAL);
    ck_assert_int_eq(thrown_by([&] { (void)gx::ring::open(longer, 0s); }), EINVAL);
    ck_assert_int_eq(thrown_by([&] { frame.add_part(longer, desc); }), EINVAL);
    ck_assert_int_eq(thrown_by([&] { frame.find_part(longer); }), EINVAL);
    ck_assert_int_eq(thrown_by([&] { (void)gx::ring_set({longer}, stream); }), EINVAL);
}

START_TEST(empty_owners_refuse_calls)
{
    ck_assert_int_eq(thrown_by([] { (void)gx::producer(gx::ring(), stream); }), EINVAL);
    ck_assert_int_eq(thrown_by([] { (void)gx::producer().reserve(); }), EINVAL);
    ck_assert_int_eq(thrown_by([] { gx::consumer().begin(); }), EINVAL);
    ck_assert_int_eq(thrown_by([] { gx::frame().publish(); }), EINVAL);
    ck_assert_int_eq(thrown_by([] { gx::frame().find_part("image"); }), EINVAL);
    ck_assert_int_eq(thrown_by([] { (void)gx::ring_set().acquire(); }), EINVAL);
    ck_assert_int_eq(thrown_by([] { gx::ring_set().describe(0); }), EINVAL);
    ck_assert_int_eq(thrown_by([] { gx::converter().convert(gx::frame()); }), EINVAL);
    ck_assert_int_eq(thrown_by([] { gx::batch().download(nullptr, 0); }), EINVAL);
}

START_TEST(an_exception_cancels_a_producers_frame)
{
    const gx::ring ring = make_ring(1);
    gx::consumer consumer(ring, stream);
    gx::producer producer(ring, stream);

    thrown_by([&] {
        const gx::frame frame = producer.reserve();
        give_up();
    });
    ck_assert_uint_eq(published(ring), 0);
    send(producer, 1);
    producer = {};
    receive(consumer, 1);
    ck_assert(!consumer.acquire(patience));
}

START_TEST(an_exception_drops_a_stages_frame_and_releases_a_readers)
{
    const gx::ring ring = make_ring(2, 1);
    gx::consumer stage = make_consumer(ring, GPURING_STAGE), reader(ring, stream);
    gx::producer producer(ring, stream);
    send(producer, 1);
    send(producer, 2);

    thrown_by([&] {
        for ([[maybe_unused]] gx::frame &frame : stage)
            give_up();
    });
    receive(stage, 2);
    thrown_by([&] {
        for (gx::frame &frame : reader) {
            ck_assert(frame->source_number == 2 && frame->skipped == 1);
            give_up();
        }
    });
    send(producer, 3);
    send(producer, 4);
}

START_TEST(an_exception_fails_a_producers_stream)
{
    const gx::ring ring = make_ring(2);
    gx::consumer consumer(ring, stream);
    thrown_by([&] {
        gx::producer producer(ring, stream);
        send(producer, 1);
        give_up();
    });

    int count = 0;
    const int error = thrown_by([&] {
        for ([[maybe_unused]] gx::frame &frame : consumer)
            count++;
    });
    ck_assert_int_eq(count, 1);
    ck_assert_int_eq(error, EOWNERDEAD);
}

START_TEST(a_workers_job_is_lost_if_it_throws_or_cancels)
{
    const gx::ring ring = make_ring(4);
    gpuring_consumer_options options{};
    options.role = GPURING_WORKER;
    options.group = "jobs";
    gx::consumer worker(ring, stream, options);
    gx::producer producer(ring, stream);
    for (std::uint64_t seed = 0; seed < 4; seed++)
        send(producer, seed);

    thrown_by([&] {
        for ([[maybe_unused]] gx::frame &frame : worker)
            give_up();
    });
    gx::frame job = worker.acquire(patience);
    ck_assert_uint_eq(job->lost, 1);
    job.cancel();
    for (gx::frame &frame : worker) {
        ck_assert_uint_eq(frame->lost, 1);
        break;
    }
    ck_assert_uint_eq(worker.acquire(patience)->lost, 0);
}

[[noreturn]] static void be_cancelled()
{
    pthread_cancel(pthread_self());
    for (;;)
        pause();
}

START_TEST(a_cancelled_thread_publishes_no_frame_and_fails_its_stream)
{
    const gx::ring ring = make_ring(2);
    gx::consumer consumer(ring, stream);

    std::thread([&] {
        gx::producer producer(ring, stream);
        send(producer, 1);
        const gx::frame frame = producer.reserve();
        be_cancelled();
    }).join();
    receive(consumer, 1);
    ck_assert_int_eq(next_error(consumer), EOWNERDEAD);
}

START_TEST(a_cancelled_thread_drops_a_frame_that_was_moved_to_it)
{
    const gx::ring ring = make_ring(2, 1);
    gx::consumer stage = make_consumer(ring, GPURING_STAGE), reader(ring, stream);
    gx::producer producer(ring, stream);
    send(producer, 1);
    send(producer, 2);

    std::thread([frame = stage.acquire(patience)] {
        frame->source_number = 7;
        be_cancelled();
    }).join();
    receive(stage, 2);
    receive(reader, 2);
}

START_TEST(a_thread_that_ends_between_frames_ends_its_stream_cleanly)
{
    const gx::ring ring = make_ring(2);
    gx::consumer consumer(ring, stream);
    const auto send_last = [](gx::producer *producer) { send(*producer, 2); };

    std::thread([&] {
        gx::producer producer(ring, stream);
        const std::unique_ptr<gx::producer, decltype(send_last)> guard(&producer, send_last);
        send(producer, 1);
        pthread_exit(nullptr);
    }).join();
    receive(consumer, 1);
    receive(consumer, 2);
    ck_assert(!consumer.acquire(patience));
}

START_TEST(scopes_that_begin_during_unwinding_end_normally)
{
    const gx::ring ring = make_ring(2);
    gx::consumer consumer(ring, stream);
    const auto send_last = [](const gx::ring *to) {
        gx::producer producer(*to, stream);
        send(producer, 1);
    };

    thrown_by([&] {
        const std::unique_ptr<const gx::ring, decltype(send_last)> guard(&ring, send_last);
        give_up();
    });
    receive(consumer, 1);
    ck_assert(!consumer.acquire(patience));
}

START_TEST(a_refused_frame_can_be_mended)
{
    const gx::ring ring = make_ring(1);
    gx::frame frame = gx::producer(ring, stream).reserve();

    spoil(frame);
    ck_assert_int_eq(thrown_by([&] { frame.publish(); }), EINVAL);
    frame->used = 1;
    frame.publish();
    ck_assert_uint_eq(published(ring), 1);
}

START_TEST(a_destructors_failure_comes_once_from_the_next_call)
{
    const gx::ring ring = make_ring(1);
    gx::consumer consumer(ring, stream);
    gx::producer producer(ring, stream);
    std::error_code error;

    spoil(producer.reserve());
    ck_assert_int_eq(thrown_by([&] { (void)producer.reserve(patience); }), EINVAL);
    spoil(producer.reserve(patience));
    ck_assert(!producer.reserve(patience, error) && error == std::errc::invalid_argument);
    send(producer, 1);
    ck_assert(printed_by([&] { producer = {}; }).empty());
    ck_assert_uint_eq(consumer.acquire(patience)->dropped, 2);
    ck_assert(!consumer.acquire(patience));
}

START_TEST(a_failure_that_no_call_reports_is_printed_and_fails_the_stream)
{
    const gx::ring ring = make_ring(1);
    gx::consumer consumer(ring, stream);

    const std::string text = printed_by([&] { spoil(gx::producer(ring, stream).reserve()); });
    ck_assert_msg(text.find("4097") != text.npos, "%s", text.c_str());
    ck_assert_int_eq(next_error(consumer), EOWNERDEAD);
}

START_TEST(a_stage_drops_a_frame_that_cannot_be_passed_on)
{
    const gx::ring ring = make_ring(1, 1);
    gx::consumer stage = make_consumer(ring, GPURING_STAGE), reader(ring, stream);
    gx::producer producer(ring, stream);

    send(producer, 1);
    spoil(stage.acquire(patience));
    ck_assert_int_eq(next_error(stage), EINVAL);
    std::error_code error;
    ck_assert(!reader.acquire(0s, error) && error == std::errc::timed_out);
    producer = {};
    ck_assert(!reader.acquire(patience));
}

START_TEST(a_forked_child_gives_nothing_back)
{
    const gx::ring ring = make_ring(1);
    gx::producer producer(ring, stream);
    gx::frame frame = producer.reserve();

    const pid_t child = fork();
    if (child == 0) {
        const auto leave = [&] { frame = {}, producer = {}; };
        _exit(!printed_by(leave).empty());
    }
    int status;
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
    ck_assert_uint_eq(published(ring), 0);
}

START_TEST(a_frame_left_in_a_capture_goes_back_afterwards)
{
    const gx::ring ring = make_ring(1);
    gx::consumer consumer(ring, stream);
    gx::producer producer(ring, stream);
    send(producer, 1);

    gx::frame frame = consumer.acquire(patience);
    begin_capture();
    frame = {};
    end_capture();
    ck_assert_int_eq(next_error(consumer), EINVAL);

    frame = producer.reserve(patience);
    begin_capture();
    frame = {};
    end_capture();
    ck_assert_int_eq(thrown_by([&] { send(producer, 2); }), EINVAL);
    send(producer, 3);
    receive(consumer, 3);
}

START_TEST(a_member_that_cannot_give_a_frame_back_terminates)
{
    const rlimit no_core{};
    gx::frame frame = gx::producer(make_ring(1), stream).reserve();

    ck_assert_int_eq(setrlimit(RLIMIT_CORE, &no_core), 0);
    begin_capture();
    printed_by([&] { frame = {}; });
}

START_TEST(a_faulted_context_is_reported)
{
    gx::producer producer(make_ring(1), stream);
    {
        const gx::frame frame = producer.reserve();
        ck_assert_int_eq(kit_fault(work, stream), 0);
        ck_assert_int_eq(kit_stream_sync(work, stream), -EIO);
    }
    ck_assert_int_eq(thrown_by([&] { (void)producer.reserve(patience); }), EIO);
}

void add_failure_tests(TCase *any, TCase *cuda)
{
    tcase_add_test(any, an_error_has_the_librarys_message);
    tcase_add_test(any, a_string_is_a_name_unless_it_holds_a_nul);
    tcase_add_test(any, empty_owners_refuse_calls);
    tcase_add_test(any, an_exception_cancels_a_producers_frame);
    tcase_add_test(any, an_exception_drops_a_stages_frame_and_releases_a_readers);
    tcase_add_test(any, an_exception_fails_a_producers_stream);
    tcase_add_test(any, a_workers_job_is_lost_if_it_throws_or_cancels);
    tcase_add_test(any, a_cancelled_thread_publishes_no_frame_and_fails_its_stream);
    tcase_add_test(any, a_cancelled_thread_drops_a_frame_that_was_moved_to_it);
    tcase_add_test(any, a_thread_that_ends_between_frames_ends_its_stream_cleanly);
    tcase_add_test(any, scopes_that_begin_during_unwinding_end_normally);
    tcase_add_test(any, a_refused_frame_can_be_mended);
    tcase_add_test(any, a_destructors_failure_comes_once_from_the_next_call);
    tcase_add_test(any, a_failure_that_no_call_reports_is_printed_and_fails_the_stream);
    tcase_add_test(any, a_stage_drops_a_frame_that_cannot_be_passed_on);
    tcase_add_test(any, a_forked_child_gives_nothing_back);
    if (cuda) {
        tcase_add_test(cuda, a_frame_left_in_a_capture_goes_back_afterwards);
        tcase_add_test_raise_signal(cuda, a_member_that_cannot_give_a_frame_back_terminates,
                                    SIGABRT);
        tcase_add_test(cuda, a_faulted_context_is_reported);
    }
}
