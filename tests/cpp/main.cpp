// wrappers host|driver|gpu
#include "fixture.hpp"

#include <cstdlib>
#include <filesystem>
#include <string_view>
#include <sys/wait.h>
#include <unistd.h>

struct kit *work;
gpuring_stream stream;
gpuring_memory_kind memory;

gx::ring make_ring(const std::string &name, std::uint32_t slots, std::uint32_t stages,
                   std::uint32_t flags)
{
    gpuring_options options{};
    options.flags = flags;
    options.slot_size = slot_size;
    options.slots = slots;
    options.stages = stages;
    options.memory = memory;
    return gx::ring::create(name, options);
}

gx::ring make_ring(std::uint32_t slots, std::uint32_t stages, std::uint32_t flags)
{
    return make_ring("cpp", slots, stages, flags);
}

gx::consumer make_consumer(const gx::ring &ring, gpuring_role role, std::uint32_t flags)
{
    gpuring_consumer_options options{};
    options.role = role;
    options.flags = flags;
    return {ring, stream, options};
}

void send(gx::producer &producer, std::uint64_t seed)
{
    gx::frame frame = producer.reserve(patience);
    frame->source_number = seed;
    ck_assert_int_eq(kit_fill(work, stream, frame->data, slot_size, seed), 0);
}

void assert_pattern(const void *data, std::size_t size, std::uint64_t seed)
{
    volatile std::uint64_t *wrong;
    ck_assert_int_eq(kit_words_new(work, 1, &wrong), 0);
    ck_assert_int_eq(kit_check(work, stream, data, size, seed, wrong), 0);
    ck_assert_int_eq(kit_stream_sync(work, stream), 0);
    ck_assert_uint_eq(*wrong, 0);
    kit_words_free(work, wrong);
}

void receive(gx::consumer &consumer, std::uint64_t seed)
{
    const gx::frame frame = consumer.acquire(patience);
    ck_assert(frame.get());
    assert_pattern(frame->data, slot_size, seed);
}

std::uint64_t published(const gx::ring &ring)
{
    gpuring_status status{};
    status.struct_size = sizeof status;
    gx::check(gpuring_get_status(ring.get(), &status));
    return status.published;
}

gpuring_stream gated_stream(volatile std::uint64_t *&open)
{
    gpuring_stream gated;
    ck_assert_int_eq(kit_words_new(work, 1, &open), 0);
    ck_assert_int_eq(kit_stream_new(work, &gated), 0);
    ck_assert_int_eq(kit_gate(work, gated, open), 0);
    return gated;
}

void begin_capture()
{
    using call = int (*)(gpuring_stream, int mode);
    ck_assert_int_eq(kit_make_current(work), 0);
    ck_assert_int_eq(((call)kit_lookup(work, "cuStreamBeginCapture_v2"))(stream, 0), 0);
}

void end_capture()
{
    using call = int (*)(gpuring_stream, void **graph);
    void *graph;
    ((call)kit_lookup(work, "cuStreamEndCapture"))(stream, &graph); // it fails if it was spoilt
}

std::string printed_by(const std::function<void()> &action)
{
    std::FILE *file = std::tmpfile();
    ck_assert(file && dup2(fileno(file), STDERR_FILENO) >= 0);
    action();
    char text[1024] = "";
    ck_assert_int_ge(pread(fileno(file), text, sizeof text - 1, 0), 0);
    std::fclose(file);
    return text;
}

static void start_kit()
{
    ck_assert_msg(kit_open(memory, 0, &work) == 0, "%s", kit_error());
    ck_assert_int_eq(kit_stream_new(work, &stream), 0);
}

// In a child, since CUDA does not survive the fork before each test.
static bool has_gpu()
{
    int status;
    const pid_t child = fork();
    if (child == 0)
        _exit(kit_open(GPURING_MEMORY_DEVICE, 0, &work) == -ENODEV);
    return waitpid(child, &status, 0) == child && status == 0;
}

static TCase *add_case(Suite *suite, const char *name)
{
    TCase *tests = tcase_create(name);
    tcase_add_checked_fixture(tests, start_kit, nullptr);
    tcase_set_timeout(tests, 60);
    suite_add_tcase(suite, tests);
    return tests;
}

int main(int argc, char **argv)
{
    const std::string_view backend = argc == 2 ? argv[1] : "";
    if (backend != "host" && backend != "driver" && backend != "gpu") {
        std::fprintf(stderr, "usage: %s host|driver|gpu\n", argv[0]);
        return 2;
    }
    memory = backend == "host" ? GPURING_MEMORY_HOST : GPURING_MEMORY_DEVICE;
    if (backend == "gpu" && !has_gpu()) {
        const char *required = std::getenv("GPURING_REQUIRE_GPU");
        std::puts("1..0 # SKIP needs a GPU");
        return required && *required == '1' ? EXIT_FAILURE : 77;
    }

    char directory[] = "/tmp/gpuring-cpp-XXXXXX";
    if (!mkdtemp(directory) || setenv("GPURING_DIR", directory, 1)) {
        std::perror(directory);
        return EXIT_FAILURE;
    }
    Suite *suite = suite_create("gpuring.hpp");
    TCase *any = add_case(suite, "any");
    TCase *cuda = backend == "host" ? nullptr : add_case(suite, "cuda");
    add_frame_tests(any, cuda);
    add_failure_tests(any, cuda);
    add_set_tests(any, cuda);
    add_call_tests(any, cuda);
    add_batch_tests(any, cuda);

    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    const int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    std::filesystem::remove_all(directory);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
