/* The elements inside a program, against the C API on host memory. */
#include "pipeline.h"

static void start_gstreamer(void)
{
    g_log_set_always_fatal(G_LOG_LEVEL_WARNING | G_LOG_LEVEL_CRITICAL);
    gst_init(NULL, NULL);
}

int main(void)
{
    TCase *cases[] = {sink_tests(), src_tests(), state_tests()};
    Suite *suite = suite_create("gstreamer");

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        tcase_set_timeout(cases[i], 120);
        tcase_add_checked_fixture(cases[i], start_gstreamer, NULL);
        suite_add_tcase(suite, cases[i]);
    }
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed != 0;
}
