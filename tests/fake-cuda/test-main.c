#include "suites.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXIT_SKIP 77

struct kit *kit;
gpuring_stream stream;
volatile uint64_t *words;

kit_symbol find_symbol(const char *name)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    void *address = library ? dlsym(library, name) : NULL;
    kit_symbol symbol;

    memcpy(&symbol, &address, sizeof(symbol));
    return symbol;
}

void open_kit(void)
{
    ck_assert_msg(!kit_open(GPURING_MEMORY_DEVICE, 0, &kit), "%s", kit_error());
    ck_assert(!kit_make_current(kit));
    ck_assert(!kit_stream_new(kit, &stream));
    ck_assert(!kit_words_new(kit, 8, &words));
}

void close_kit(void)
{
    kit_words_free(kit, words);
    kit_stream_free(kit, stream);
    kit_close(kit);
}

/* CUDA does not survive fork, so only children may start it. */
static bool has_gpu(void)
{
    int status = 1;

    if (!fork())
        _exit(!find_symbol("cuInit") || DRIVER(cuInit, 0));
    wait(&status);
    return !status;
}

static int end_without_gpu(void)
{
    const char *required = getenv("GPURING_REQUIRE_GPU");

    if (required && !strcmp(required, "1")) {
        puts("not ok 1 - driver: there is no GPU, and GPURING_REQUIRE_GPU is set\n1..1");
        return EXIT_FAILURE;
    }
    puts("1..0 # SKIP needs a GPU");
    return EXIT_SKIP;
}

int main(void)
{
    TCase *cases[2];
    SRunner *runner;
    Suite *suite;
    int failed;

    if (!has_gpu())
        return end_without_gpu();
    suite = suite_create("driver");
    cases[0] = behaviour_cases();
    cases[1] = find_symbol("test_driver_fail") ? knob_cases() : NULL;
    for (int i = 0; i < 2 && cases[i]; i++) {
        tcase_set_timeout(cases[i], 60);
        suite_add_tcase(suite, cases[i]);
    }
    runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
