/* Counts the GPU context switches that a producer causes. The bystander's kernel notices each time
 * it loses the GPU, and the consumer runs no kernel. A producer that does run one is the control.
 */
#include "scenarios/switches.h"
#include "methods/method.h"
#include "runner/report.h"
#include "runner/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FRAMES_A_SECOND = 100, MARGIN = 10 };

/* Frames beyond the measured ones keep the producer's start and exit out of the count. */
static unsigned frames_to_send(void)
{
    return MARGIN + shared->trial.load.frames + MARGIN;
}

static void count_job(void)
{
    struct gpuring *ring = ring_open(GPURING_NO_CUDA);
    struct gpuring_consumer *consumer = join_consumer(ring, GPURING_LOSSLESS, 0);
    uint64_t before = 0;

    for (unsigned i = 0; i < frames_to_send(); i++) {
        struct gpuring_frame *frame;

        fail_if_stopping();
        must_ring(gpuring_acquire(consumer, GPURING_NO_STREAM, RING_TIMEOUT_NS, &frame));
        must_ring(gpuring_release(frame, GPURING_NO_STREAM));
        if (i == MARGIN)
            before = shared->trial.counters.switches.value;
        if (i == MARGIN + shared->trial.load.frames)
            shared->trial.switches = shared->trial.counters.switches.value - before;
    }
    gpuring_consumer_free(consumer);
    gpuring_close(ring);
}

static void library_job(void)
{
    worker_open();
    worker_camera_frame(0);
    struct gpuring *ring = ring_create();
    struct gpuring_producer *producer = join_producer(ring);

    must_ring(gpuring_producer_wait_consumers(producer, 1, RING_TIMEOUT_NS));
    for (unsigned i = 0; i < frames_to_send(); i++) {
        struct gpuring_frame *frame;

        fail_if_stopping();
        must_ring(gpuring_reserve(producer, RING_TIMEOUT_NS, &frame));
        if (shared->trial.load.upload)
            must_ring(gpuring_copy_in(frame, worker_camera_frame(i), CAMERA_FRAME_SIZE, NULL,
                                      self.stream));
        else
            must_kit(kit_fill(self.kit, self.stream, frame->data, CAMERA_FRAME_SIZE, i));
        must_ring(gpuring_publish(frame, self.stream));
        kit_sleep(SECOND / FRAMES_A_SECOND);
    }
    gpuring_producer_free(producer);
    gpuring_close(ring);
}

/* Runs the gpuring tool from the PATH, quietly, and gives its wait status or a negative errno. */
static int run_tool(char *const arguments[])
{
    posix_spawn_file_actions_t actions;
    int status;
    pid_t pid;

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    status = posix_spawnp(&pid, arguments[0], &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (status != 0)
        return -status;
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        kill(pid, SIGTERM);
    return status;
}

static void tool_job(void)
{
    struct text rate = text_format("%d", FRAMES_A_SECOND),
                count = text_format("%u", frames_to_send());

    if (run_tool((char *[]){"gpuring", "send", shared->trial.ring_name, "--pattern",
                            "--format=nv12", "--size=1920x1080", "--memory=device",
                            "--wait-consumers=1", "--fps", rate.chars, "--count", count.chars,
                            NULL}) != 0)
        fail_trial("gpuring send failed");
}

static void count_switches(const char *method, pool_job *producer_job, bool upload)
{
    struct workload load = {.size = CAMERA_FRAME_SIZE, .upload = upload};
    struct result result = result_new(method);

    if (!method_selected(method) || pool_signal())
        return;
    load.frames = scaled(50 * settings.rounds);
    trial_prepare(NULL, &load);
    uint64_t deadline = pool_deadline(frames_to_send() * SECOND / FRAMES_A_SECOND);

    if (occupy_begin(deadline)) {
        pool_post(PRODUCER, 1, producer_job);
        pool_post(FIRST_CONSUMER, 1, count_job);
    }
    if (!pool_wait(PRODUCER, 2, deadline) || !occupy_end(deadline)) {
        report_failed(method, pool_recover());
        return;
    }
    result.values[BYTES] = (double)load.size;
    result.values[FRAMES] = load.frames;
    result.values[SWITCHES_PER_FRAME] = (double)shared->trial.switches / load.frames;
    report_result(&result);
}

void run_switches(void)
{
    count_switches("gpuring", library_job, true);
    if (run_tool((char *[]){"gpuring", "--version", NULL}) == 0)
        count_switches(SEND_METHOD, tool_job, true);
    else if (method_selected(SEND_METHOD))
        report_skipped(SEND_METHOD, "the gpuring tool is not on the PATH");
    count_switches(KERNEL_METHOD, library_job, false);
}
