#include "stream/self_test.h"

#include "stream/reader.h"
#include "toolkit/console.h"
#include "toolkit/signals.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHILD_CHECK_PERIOD (10 * MILLISECOND)

/* One process of a self-test: what it is told, and what it reports. */
struct task {
    const struct feed_options *options;
    struct self_test_member member;
};

struct child {
    enum status (*work)(void *bytes);
    void *bytes;
    size_t size;
    void *shared;
    pid_t pid;
    bool running;
};

/* Each step is one-to-one, so a change to any single word always changes the sum. */
static uint64_t mix(uint64_t sum, uint64_t word)
{
    sum = (sum ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return sum << 29 | sum >> 35;
}

static uint64_t checksum(const struct picture *picture)
{
    uint64_t lanes[4] = {1, 2, 3, 4}; /* independent, so that their multiplications overlap */
    uint64_t sum = picture->size;
    size_t at = 0;

    for (; picture->size - at >= sizeof lanes; at += sizeof lanes) {
        uint64_t words[4];

        memcpy(words, picture->bytes + at, sizeof words);
        for (int i = 0; i < 4; i++)
            lanes[i] = mix(lanes[i], words[i]);
    }
    for (; at < picture->size; at++)
        sum = mix(sum, picture->bytes[at]);
    for (int i = 0; i < 4; i++)
        sum = mix(sum, lanes[i]);
    return sum;
}

static enum status produce(void *bytes)
{
    struct task *task = bytes;

    return send_frames(*task->options, &task->member.stats);
}

static enum status consume(void *bytes)
{
    struct task *task = bytes;
    struct reader reader = {.name = task->options->writer.name,
                            .download = true,
                            .timeout_ns = task->options->writer.timeout_ns,
                            .stats = &task->member.stats};
    enum status status;

    console_quiet();
    for (uint64_t expected = 0; !(status = reader_next(&reader)); expected++) {
        if (reader.facts.source_number != expected)
            status = fail("frame %" PRIu64 " came where frame %" PRIu64 " was due",
                          reader.facts.source_number, expected);
        else if (reader.stamp != checksum(&reader.picture))
            status = fail("frame %" PRIu64 " differs from what was sent", expected);
        if (status)
            break;
    }
    task->member.frame = text_desc(&reader.picture.desc, reader.picture.size);
    reader_close(&reader);
    return status;
}

static enum status start_child(struct child *child)
{
    pid_t parent = getpid();
    void *shared =
        mmap(NULL, child->size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (shared == MAP_FAILED)
        return fail("out of memory");
    child->shared = memcpy(shared, child->bytes, child->size);
    fflush(NULL);
    child->pid = fork();
    if (child->pid < 0)
        return fail("cannot start a process: %s", strerror(errno));
    child->running = child->pid > 0;
    if (child->running)
        return STATUS_OK;

    prctl(PR_SET_PDEATHSIG, SIGTERM);
    int code = getppid() == parent ? exit_code(child->work(shared)) : STATUS_ERROR;
    progress_erase();
    exit(code);
}

/* Gives STATUS_OK while the child runs. */
static enum status poll_child(struct child *child, bool told_to_stop)
{
    int ending;

    if (!child->running || waitpid(child->pid, &ending, WNOHANG) == 0)
        return STATUS_OK;
    child->running = false;
    if (WIFSIGNALED(ending) && told_to_stop)
        return STATUS_END;
    if (WIFSIGNALED(ending))
        return fail("process %d died: %s", child->pid, strsignal(WTERMSIG(ending)));
    return (enum status)WEXITSTATUS(ending);
}

/* The first failure, or Ctrl-C, stops them all. A consumer that reports the producer's failure may
 * be the first to end, and must not hide its cause. */
static enum status run_children(struct child *children, size_t count)
{
    enum status status = STATUS_OK;
    bool running = true, saw_crash = false;

    signal(SIGCHLD, SIG_DFL); /* if it came ignored, exit codes would be thrown away */
    for (size_t i = 0; !status && i < count; i++)
        status = start_child(&children[i]);
    while (running) {
        /* A child that is still there a second after SIGTERM dies of the next one. */
        for (size_t i = 0; (status || stop_requested) && i < count; i++) {
            if (children[i].running)
                kill(children[i].pid, SIGTERM);
        }
        usleep(CHILD_CHECK_PERIOD / 1000);
        running = false;
        for (size_t i = 0; i < count; i++) {
            enum status ending = poll_child(&children[i], status || stop_requested);

            saw_crash |= ending == STATUS_CRASHED;
            status = status || ending == STATUS_CRASHED ? status : ending;
            running |= children[i].running;
        }
    }
    for (size_t i = 0; i < count && children[i].shared; i++) {
        memcpy(children[i].bytes, children[i].shared, children[i].size);
        munmap(children[i].shared, children[i].size);
    }
    if (!status && stop_requested)
        return STATUS_END;
    return !status && saw_crash ? STATUS_CRASHED : status;
}

enum status run_in_child(enum status (*work)(void *bytes), void *bytes, size_t size)
{
    return run_children(&(struct child){.work = work, .bytes = bytes, .size = size}, 1);
}

enum status self_test_run(struct feed_options options, struct self_test *self_test)
{
    /* Containers that share the ring directory may well have the same pids. */
    struct text name = text_format("%s-%d-%x", options.writer.name, getpid(), (unsigned)now_ns());
    struct task tasks[1 + SELF_TEST_MAX_CONSUMERS];
    struct child children[1 + SELF_TEST_MAX_CONSUMERS];
    size_t count = 1 + options.writer.consumers;

    options.writer.name = name.chars;
    options.stamp = checksum;
    for (size_t i = 0; i < count; i++) {
        tasks[i] = (struct task){.options = &options};
        children[i] = (struct child){i ? consume : produce, &tasks[i], .size = sizeof tasks[i]};
    }

    enum status status = run_children(children, count);
    for (size_t i = 0; i < count; i++) {
        struct self_test_member *member = i ? &self_test->consumers[i - 1] : &self_test->producer;

        *member = tasks[i].member;
        member->pid = children[i].pid;
        if (!status && member->stats.frames != self_test->producer.stats.frames)
            status = fail("process %d got %" PRIu64 " of %" PRIu64 " frames", member->pid,
                          member->stats.frames, self_test->producer.stats.frames);
    }
    return status;
}
