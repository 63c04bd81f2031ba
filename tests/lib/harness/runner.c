/* Runs the chosen tests on one backend, and reports them in TAP. */
#include "harness.h"

#include <sys/stat.h>

#define EXIT_SKIPPED 77
#define TIME_LIMIT_S 120
#define MAX_TESTS 512

enum backend backend;

static struct test {
    const TTest *body;
    unsigned needs;
    int runs;
} tests[MAX_TESTS];
static int test_count, reported, passed, failures;
static bool no_gpu;
static struct kit *gpu; /* which keeps the context from one test to the next */
static char root[] = "/tmp/gpuring-test-XXXXXX";

void register_test(const TTest *test, unsigned needs, int runs)
{
    if (test_count == MAX_TESTS)
        abort();
    tests[test_count++] = (struct test){test, needs, runs};
}

static const char *reason_not_to_apply(unsigned needs)
{
    if ((needs & NEEDS_CUDA) && backend == ON_HOST)
        return "needs CUDA";
    if ((needs & NEEDS_TEST_DRIVER) && backend != ON_TEST_DRIVER)
        return "needs the test driver";
    if ((needs & NEEDS_NO_SANITIZER) && SANITIZED)
        return "a sanitizer would disturb it";
    if ((needs & NEEDS_QUICK_STARTS) && backend == ON_GPU)
        return "starts too many processes for a real GPU";
    return NULL;
}

static const char *what_is_missing(unsigned needs)
{
    if (no_gpu)
        return "a GPU";
    if ((needs & NEEDS_ROOT) && geteuid() != 0)
        return "root";
    if ((needs & NEEDS_NAMESPACES) && !can_contain())
        return "the right to make namespaces";
    return NULL;
}

static bool gpu_is_required(void)
{
    const char *value = getenv("GPURING_REQUIRE_GPU");

    return value && !strcmp(value, "1");
}

static void set_up(void)
{
    char directory[sizeof(root) + 8];

    alarm(TIME_LIMIT_S);
    /* Without a fork, a test that failed has left its peers and stalled streams behind. */
    kill_all();
    unstall_all();
    snprintf(directory, sizeof(directory), "%s/XXXXXX", root);
    ck_assert_ptr_nonnull(mkdtemp(directory));
    SYS(setenv("GPURING_DIR", directory, 1));
    open_board();
    me = (struct self){0};
}

static void tear_down(void)
{
    unstall_all();
    dismiss_all();
    end_work();
    leave_all();
}

bool run_in_check(const TTest *test, int runs, enum fork_status forking, SFun before, SFun after)
{
    Suite *suite = suite_create("gpuring");
    TCase *tcase = tcase_create("library");
    SRunner *runner = srunner_create(suite);
    TestResult **results;
    int count;

    tcase_add_checked_fixture(tcase, before, after);
    tcase_set_timeout(tcase, TIME_LIMIT_S);
    tcase_add_loop_test(tcase, test, 0, runs);
    suite_add_tcase(suite, tcase);
    srunner_set_fork_status(runner, forking);
    srunner_run_all(runner, CK_SILENT);
    alarm(0);

    count = srunner_ntests_failed(runner);
    results = srunner_results(runner);
    for (int i = 0; i < srunner_ntests_run(runner); i++)
        if (tr_rtype(results[i]) != CK_PASS)
            printf("# %s:%d: run %d: %s\n", tr_lfile(results[i]), tr_lno(results[i]), i,
                   tr_msg(results[i]));
    free(results);
    srunner_free(runner);
    return count == 0;
}

static void run_test(const struct test *test)
{
    const char *name = test->body->name, *reason = reason_not_to_apply(test->needs);
    /* Starting CUDA anew for each test would take longer than the tests do. */
    enum fork_status forking = backend == ON_GPU ? CK_NOFORK : CK_FORK_GETENV;
    uint64_t began = kit_now_ns();
    int number = ++reported;

    if (reason) {
        printf("ok %d - %s # SKIP does not apply: %s\n", number, name, reason);
    } else if (no_gpu && gpu_is_required()) {
        printf("not ok %d - %s: there is no GPU, and GPURING_REQUIRE_GPU is set\n", number, name);
        failures++;
    } else if (what_is_missing(test->needs)) {
        printf("ok %d - %s # SKIP needs %s\n", number, name, what_is_missing(test->needs));
    } else {
        bool good = run_in_check(test->body, test->runs, forking, set_up, tear_down);

        printf("%s %d - %s (%.2f s)\n", good ? "ok" : "not ok", number, name,
               (double)(kit_now_ns() - began) / 1e9);
        *(good ? &passed : &failures) += 1;
    }
}

static bool is_chosen(const TTest *test, char **names)
{
    for (char **name = names; *name; name++)
        if (!strcmp(*name, test->name) || !strcmp(text("%s.c", *name), basename(test->file)))
            return true;
    return !*names;
}

/* Two runs, with GPURING_TEST_HALF set to 1 and to 2, share the tests between them. */
static bool is_in_this_half(int index)
{
    const char *half = getenv("GPURING_TEST_HALF");

    return !half || !strcmp(half, index % 2 ? "2" : "1");
}

static bool choose_backend(const char *name)
{
    static const char *const names[] = {"host", "driver", "gpu"};

    for (backend = ON_HOST; name && backend <= ON_GPU; backend++)
        if (!strcmp(name, names[backend]))
            return setenv("GPURING_TEST_BACKEND", name, 1) == 0;
    return false;
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    unsetenv("CK_TAP_LOG_FILE_NAME"); /* or Check would report each test a second time */
    if (argc == 2 && !strcmp(argv[1], "peer") && choose_backend(getenv("GPURING_TEST_BACKEND")))
        be_peer();
    if (argc < 2 || !choose_backend(argv[1])) {
        fprintf(stderr, "usage: %s host|driver|gpu [TOPIC|TEST]...\n", argv[0]);
        return 2;
    }
    /* Some peers become other users. */
    if (!mkdtemp(root) || chmod(root, 0755)) {
        perror(root);
        return EXIT_FAILURE;
    }
    no_gpu = backend == ON_GPU && kit_open(GPURING_MEMORY_DEVICE, 0, &gpu) == -ENODEV;

    for (int i = 0; i < test_count; i++)
        if (is_chosen(tests[i].body, argv + 2) && is_in_this_half(i))
            run_test(&tests[i]);

    kill_all();
    remove_contents(root);
    rmdir(root);
    printf("1..%d\n", reported);
    if (failures || !reported)
        return EXIT_FAILURE;
    return passed ? EXIT_SUCCESS : EXIT_SKIPPED;
}
