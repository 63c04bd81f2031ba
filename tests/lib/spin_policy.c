/* The library's policy for waiting on the GPU, run against a simulated clock. */
#include "wait/spin_policy.h"
#include "base/clock.h"

#include <check.h>
#include <stdlib.h>

/* A sleep ends this much late: timer slack, and a wake-up from a deep idle state. */
#define OVERSHOOT (180 * GR_US)
#define SPIN_TURN GR_US
#define FRAMES_TO_LEARN 40

static int64_t now = GR_SECOND;

struct cost {
    int64_t late, spun, sleeps;
};

static struct cost wait_for_work(struct gr_spin_policy *spin_policy, int64_t duration)
{
    struct cost cost = {0};
    int64_t end = now + duration;

    while (now < end) {
        int64_t pause = gr_spin_policy_pause(spin_policy, true, now);

        now += pause ? pause + OVERSHOOT : SPIN_TURN;
        cost.spun += pause ? 0 : SPIN_TURN;
        cost.sleeps += pause != 0;
    }
    gr_spin_policy_end(spin_policy, true, now);
    cost.late = now - end;
    return cost;
}

static void learn(struct gr_spin_policy *spin_policy, int64_t duration)
{
    for (int frame = 0; frame < FRAMES_TO_LEARN; frame++)
        wait_for_work(spin_policy, duration);
}

static const int64_t durations[] = {30 * GR_US, 450 * GR_US, 700 * GR_US, 5 * GR_MS, 40 * GR_MS};
#define DURATIONS ((int)(sizeof durations / sizeof *durations))

START_TEST(steady_work_is_met_spinning_whatever_came_before)
{
    struct gr_spin_policy spin_policy = {0};
    int64_t duration = durations[_i % DURATIONS];

    learn(&spin_policy, durations[_i / DURATIONS]);
    learn(&spin_policy, duration);
    for (int frame = 0; frame < 20; frame++) {
        struct cost cost = wait_for_work(&spin_policy, duration);

        ck_assert_int_lt(cost.late, SPIN_TURN);
        ck_assert_int_le(cost.sleeps, 2 + duration / (4 * GR_MS));
    }
}
END_TEST

START_TEST(one_odd_frame_does_not_spoil_the_next)
{
    struct gr_spin_policy spin_policy = {0};

    learn(&spin_policy, 5 * GR_MS);
    wait_for_work(&spin_policy, durations[_i]);
    ck_assert_int_lt(wait_for_work(&spin_policy, 5 * GR_MS).late, SPIN_TURN);
}
END_TEST

START_TEST(random_work_bounds_spinning_and_lateness)
{
    struct gr_spin_policy spin_policy = {0};
    unsigned seed = 1;

    for (int frame = 0; frame < 2000; frame++) {
        struct cost cost =
            wait_for_work(&spin_policy, (1 + rand_r(&seed) % 200) * GR_US << frame / 250);

        ck_assert_int_le(cost.spun, 600 * GR_US);
        ck_assert_int_le(cost.late, 4 * GR_MS + OVERSHOOT);
    }
}
END_TEST

START_TEST(the_callers_choice_of_spin_is_kept)
{
    struct gr_spin_policy never = {.spin_ns = -1}, long_spin = {.spin_ns = 2 * GR_MS};

    ck_assert_int_eq(wait_for_work(&never, 5 * GR_MS).spun, 0);
    ck_assert_int_eq(wait_for_work(&long_spin, 5 * GR_MS).spun, 2 * GR_MS);
}
END_TEST

START_TEST(an_idle_ring_gets_no_timer)
{
    struct gr_spin_policy spin_policy = {0};

    learn(&spin_policy, 5 * GR_MS);
    ck_assert_int_eq(gr_spin_policy_pause(&spin_policy, false, now), 0);
    ck_assert_int_eq(gr_spin_policy_pause(&spin_policy, false, now + 20 * GR_US), GR_NEVER);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("spin_policy");
    TCase *cases = tcase_create("spin_policy");
    SRunner *runner = srunner_create(suite);

    tcase_add_loop_test(cases, steady_work_is_met_spinning_whatever_came_before, 0,
                        DURATIONS * DURATIONS);
    tcase_add_loop_test(cases, one_odd_frame_does_not_spoil_the_next, 0, DURATIONS);
    tcase_add_test(cases, random_work_bounds_spinning_and_lateness);
    tcase_add_test(cases, the_callers_choice_of_spin_is_kept);
    tcase_add_test(cases, an_idle_ring_gets_no_timer);
    tcase_set_timeout(cases, 60);
    suite_add_tcase(suite, cases);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);

    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
