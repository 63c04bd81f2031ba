/* Waking ahead of a regular stream's frames, run against a simulated clock. */
#include "wait/cadence.h"
#include "base/clock.h"

#include <check.h>
#include <stdlib.h>

/* A sleep ends this much late: timer slack, and a wake-up from a deep idle state. */
#define OVERSHOOT (180 * GR_US)
#define SPIN_TURN GR_US
#define FRAMES 600
#define FRAMES_TO_LEARN 12

static struct gr_cadence cadence;
static int64_t now = GR_SECOND, clock_offset;
static uint32_t streams = 1;
static struct {
    int64_t met, spun, timers;
} total;

/* Waits for a frame that wakes a sleeper when it is ready. */
static void receive(int64_t published, int64_t delay)
{
    int64_t ready = published + delay, pause = GR_NEVER;

    while (now < ready) {
        pause = gr_cadence_pause(&cadence, streams, now);
        total.spun += pause ? 0 : SPIN_TURN;
        total.timers += pause && pause < ready - now;
        now += pause ? gr_earlier(pause, ready - now) + OVERSHOOT : SPIN_TURN;
    }
    total.met += pause == 0;
    gr_cadence_note(&cadence, published + clock_offset, now);
}

/* Gives the thousandths of a CPU that spinning took. */
static int64_t stream(int frames, int64_t period, int64_t jitter, int64_t delay)
{
    static unsigned seed = 1;
    int64_t start = now;

    total.met = total.spun = total.timers = 0;
    for (int frame = 1; frame <= frames; frame++)
        receive(start + frame * period + rand_r(&seed) % (jitter + 1), delay);
    return 1000 * total.spun / (now - start);
}

static const int64_t rates[] = {1, 10, 30, 60};
static const int64_t delays[] = {0, 200 * GR_US, 5 * GR_MS};

START_TEST(a_steady_camera_is_met_spinning)
{
    ck_assert_int_le(stream(FRAMES, GR_SECOND / rates[_i % 4], 50 * GR_US, delays[_i / 4]), 24);
    ck_assert_int_ge(total.met, FRAMES - FRAMES_TO_LEARN);
}
END_TEST

START_TEST(no_stream_costs_more_than_its_share)
{
    static const int64_t jitters[] = {0, 100 * GR_US, 200 * GR_US, 400 * GR_US};

    for (int64_t period = GR_MS; period < 40 * GR_MS; period += period / 2)
        ck_assert_int_le(stream(FRAMES * 4, period, jitters[_i], 0), 24);
}
END_TEST

START_TEST(the_streams_of_one_thread_divide_that_share)
{
    streams = 4;
    ck_assert_int_le(stream(FRAMES, GR_SECOND / 30, 0, 0), 24 / streams);
    ck_assert_int_gt(total.met, FRAMES / 4);
    streams = 16;
    stream(FRAMES, GR_SECOND / 30, 0, 0);
    ck_assert_int_eq(total.timers, 0);
}
END_TEST

START_TEST(an_irregular_stream_is_slept_through)
{
    stream(FRAMES, GR_SECOND / 60, GR_MS, 0);
    ck_assert_int_lt(total.timers, FRAMES / 10);
    stream(FRAMES, GR_SECOND / 60, 10 * GR_MS, 0);
    ck_assert_int_lt(total.timers, 3);
}
END_TEST

START_TEST(a_late_or_missing_frame_spoils_few_others)
{
    int64_t period = GR_SECOND / 30, start = now;

    for (int frame = 1; frame <= 100; frame++) {
        if (frame == 2 * FRAMES_TO_LEARN)
            total.met = 0;
        if (frame != 70)
            receive(start + frame * period + (frame == 40 ? 3 * GR_MS : 0), 0);
    }
    ck_assert_int_ge(total.met, 100 - 2 * FRAMES_TO_LEARN - 4);
}
END_TEST

START_TEST(a_stream_that_stops_costs_one_wake_up)
{
    stream(FRAMES_TO_LEARN, GR_SECOND / 60, 0, 0);
    stream(1, 3600 * GR_SECOND, 0, 0);
    ck_assert_int_eq(total.timers, 1);
    ck_assert_int_lt(total.spun, GR_MS);
}
END_TEST

START_TEST(times_from_another_clock_do_no_harm)
{
    static const int64_t offsets[] = {-GR_SECOND / 2, 1000 * GR_SECOND, INT64_MIN, INT64_MAX / 2};

    clock_offset = offsets[_i];
    ck_assert_int_le(stream(FRAMES, GR_SECOND / 60, 0, 0), 24);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("cadence");
    TCase *cases = tcase_create("cadence");
    SRunner *runner = srunner_create(suite);

    tcase_add_loop_test(cases, a_steady_camera_is_met_spinning, 0, 12);
    tcase_add_loop_test(cases, no_stream_costs_more_than_its_share, 0, 4);
    tcase_add_test(cases, the_streams_of_one_thread_divide_that_share);
    tcase_add_test(cases, an_irregular_stream_is_slept_through);
    tcase_add_test(cases, a_late_or_missing_frame_spoils_few_others);
    tcase_add_test(cases, a_stream_that_stops_costs_one_wake_up);
    tcase_add_loop_test(cases, times_from_another_clock_do_no_harm, 0, 4);
    tcase_set_timeout(cases, 60);
    suite_add_tcase(suite, cases);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);

    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
