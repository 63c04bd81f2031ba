/* The rule for a source's clock, on made-up cameras of 25 frames a second. */
#include "media/frame_clock.h"

#include "media/clock.h"

#include <check.h>
#include <gpuring.h>
#include <stdlib.h>

#define PERIOD (40 * MILLISECOND)
#define FRAMES 250
#define LENGTH ((FRAMES - 1) * PERIOD)

typedef int64_t time_of(int64_t frame);

#define TIMES(name, value)                                                                         \
    static int64_t name(int64_t n)                                                                 \
    {                                                                                              \
        (void)n;                                                                                   \
        return value;                                                                              \
    }

/* clang-format off */
TIMES(steady, n * PERIOD)

TIMES(in_pairs, n / 2 * 2 * PERIOD)
TIMES(in_seconds, n / 25 * SECOND)
TIMES(swapped, (n % 4 == 1 ? n + 1 : n % 4 == 2 ? n - 1 : n) * PERIOD)
TIMES(stuck, 7)
TIMES(missing, GPURING_NO_TIME)
TIMES(stuck_a_while, (n > 50 && n < 100 ? 50 : n) * PERIOD)
TIMES(set_back, (n < 50 ? n : n - 20) * PERIOD)
TIMES(one_wild, n == 50 ? INT64_MAX : n == 60 ? INT64_MIN + 1 : n * PERIOD)
TIMES(set_on, n * PERIOD + (n < 50 ? 0 : 2 * SECOND))
TIMES(crawling, n * PERIOD / 90)
TIMES(slow, n * PERIOD * 5 / 6)
TIMES(fast, n * PERIOD * 2)
TIMES(racing, n * PERIOD * 1000)
TIMES(slow_a_while, (n < 100 ? n / 2 : n - 50) * PERIOD)

TIMES(jittery, n * PERIOD + n * n * 7919 % 35 * MILLISECOND)
TIMES(in_clumps, (n / 5 * 5 + 4) * PERIOD)
TIMES(after_a_store, n < 50 ? n * PERIOD / 5 : (n - 40) * PERIOD)
TIMES(with_a_stall, n < 50 || n > 200 ? n * PERIOD : (n + 200) * PERIOD / 2)
TIMES(rerouted, n * PERIOD + (n < 100 ? 0 : SECOND))
TIMES(flat_out, n * 10000)
/* clang-format on */

/* Those up to one_wild can be put right without knowing that the source is a camera. */
static time_of *const wrong_clocks[] = {in_pairs,      in_seconds, swapped,  stuck,       missing,
                                        stuck_a_while, set_back,   one_wild, set_on,      crawling,
                                        slow,          fast,       racing,   slow_a_while};
#define FOR_ANY_SOURCE 8

static time_of *const networks[] = {steady,       jittery,  in_clumps, after_a_store,
                                    with_a_stall, rerouted, flat_out};

static struct frame_times times_of(time_of *source, time_of *seen, int64_t n)
{
    return (struct frame_times){source(n), seen(n), n && seen(n) - seen(n - 1) > 5 * MILLISECOND};
}

static int64_t length_of(time_of *source, time_of *seen, bool is_camera)
{
    struct frame_clock clock = {.is_camera = is_camera};

    for (int n = 0; n < FRAMES; n++)
        ck_assert_int_ge(frame_clock_step(&clock, times_of(source, seen, n)), 0);
    return clock.elapsed_ns;
}

START_TEST(a_wrong_clock_gives_the_true_length)
{
    ck_assert_int_le(llabs(length_of(wrong_clocks[_i], steady, true) - LENGTH), PERIOD);
    ck_assert_int_le(llabs(length_of(wrong_clocks[_i], jittery, true) - LENGTH), 3 * PERIOD);
    ck_assert_int_le(llabs(length_of(wrong_clocks[_i], in_clumps, true) - LENGTH), 10 * PERIOD);
    if (_i < FOR_ANY_SOURCE)
        ck_assert_int_le(llabs(length_of(wrong_clocks[_i], steady, false) - LENGTH), PERIOD);
}
END_TEST

START_TEST(a_right_clock_is_followed_exactly)
{
    struct frame_clock clock = {.is_camera = true};

    for (int n = 0; n < FRAMES; n++)
        ck_assert_int_eq(frame_clock_step(&clock, times_of(steady, networks[_i], n)),
                         n ? PERIOD : 0);
}
END_TEST

START_TEST(a_backlog_is_not_taken_for_a_slow_clock)
{
    struct frame_clock clock = {.is_camera = true};

    for (int n = 0; n < FRAMES; n++)
        frame_clock_step(&clock, (struct frame_times){steady(n), fast(n), false});
    ck_assert_int_eq(clock.elapsed_ns, LENGTH);
}
END_TEST

START_TEST(a_clock_that_recovers_is_followed_again)
{
    struct frame_clock clock = {.is_camera = true};

    for (int n = 0; n < FRAMES; n++) {
        int64_t step_ns = frame_clock_step(&clock, times_of(slow_a_while, jittery, n));

        ck_assert(n < 200 || step_ns == PERIOD);
    }
}
END_TEST

START_TEST(a_file_keeps_its_own_speed)
{
    ck_assert_int_eq(length_of(fast, flat_out, false), 2 * LENGTH);
    ck_assert_int_eq(length_of(swapped, flat_out, false), swapped(FRAMES - 1));
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("frame clock");
    TCase *cases = tcase_create("times");
    SRunner *runner = srunner_create(suite);

    tcase_add_loop_test(cases, a_wrong_clock_gives_the_true_length, 0,
                        sizeof wrong_clocks / sizeof *wrong_clocks);
    tcase_add_loop_test(cases, a_right_clock_is_followed_exactly, 0,
                        sizeof networks / sizeof *networks);
    tcase_add_test(cases, a_backlog_is_not_taken_for_a_slow_clock);
    tcase_add_test(cases, a_clock_that_recovers_is_followed_again);
    tcase_add_test(cases, a_file_keeps_its_own_speed);
    suite_add_tcase(suite, cases);
    srunner_run_all(runner, CK_ENV);

    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
