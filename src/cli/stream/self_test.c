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
#define MAX_CHILDREN (1 + SELF_TEST_MAX_CONSUMERS)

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

static enum status consume(struct self_test_member *member)
{
    struct reader reader = {.name = member->options->writer.name,
                            .download = true,
                            .timeout_ns = member->options->writer.timeout_ns,
                            .stats = &member->stats};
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
    member->frame = text_desc(&reader.picture.desc, reader.picture.size);
    reader_close(&reader);
    return status;
}

static enum status take_part(void *task)
{
    struct self_test_member *member = task;

    member->pid = getpid();
    return member->produces ? send_frames(*member->options, &member->stats) : consume(member);
}

static enum status start_child(pid_t *child, enum status (*work)(void *task), void *task)
{
    pid_t parent = getpid();

    fflush(NULL);
    *child = fork();
    if (*child != 0)
        return *child > 0 ? STATUS_OK : fail("cannot start a process: %s", strerror(errno));

    prctl(PR_SET_PDEATHSIG, SIGTERM);
    int code = getppid() == parent ? exit_code(work(task)) : STATUS_ERROR;
    progress_erase();
    exit(code);
}

/* Gives STATUS_OK while the child runs. Once it has ended, its pid becomes 0. */
static enum status poll_child(pid_t *child, bool told_to_stop)
{
    pid_t pid = *child;
    int ending;

    if (pid <= 0 || waitpid(pid, &ending, WNOHANG) == 0)
        return STATUS_OK;
    *child = 0;
    if (WIFSIGNALED(ending) && told_to_stop)
        return STATUS_END;
    if (WIFSIGNALED(ending))
        return fail("process %d died: %s", pid, strsignal(WTERMSIG(ending)));
    return (enum status)WEXITSTATUS(ending);
}

/* The first failure, or Ctrl-C, stops them all. A consumer that reports the producer's failure may
 * be the first to end, and must not hide its cause. */
enum status run_in_children(enum status (*work)(void *task), void *tasks, size_t size, size_t count)
{
    char *shared =
        mmap(NULL, count * size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t children[MAX_CHILDREN] = {0};
    enum status status = STATUS_OK;
    bool running = true, saw_crash = false;

    if (shared == MAP_FAILED)
        return fail("out of memory");
    memcpy(shared, tasks, count * size);
    signal(SIGCHLD, SIG_DFL); /* if it came ignored, exit codes would be thrown away */
    for (size_t i = 0; !status && i < count; i++)
        status = start_child(&children[i], work, shared + i * size);
    while (running) {
        /* A child that is still there a second after SIGTERM dies of the next one. */
        for (size_t i = 0; (status || stop_requested) && i < count; i++) {
            if (children[i] > 0)
                kill(children[i], SIGTERM);
        }
        usleep(CHILD_CHECK_PERIOD / 1000);
        running = false;
        for (size_t i = 0; i < count; i++) {
            enum status ending = poll_child(&children[i], status || stop_requested);

            saw_crash |= ending == STATUS_CRASHED;
            status = status || ending == STATUS_CRASHED ? status : ending;
            running |= children[i] > 0;
        }
    }
    memcpy(tasks, shared, count * size);
    munmap(shared, count * size);
    if (!status && stop_requested)
        return STATUS_END;
    return !status && saw_crash ? STATUS_CRASHED : status;
}

enum status self_test_run(struct feed_options options, struct self_test_member *members)
{
    /* Containers that share the ring directory may well have the same pids. */
    struct text name = text_format("%s-%d-%x", options.writer.name, getpid(), (unsigned)now_ns());
    size_t count = 1 + options.writer.consumers;

    options.writer.name = name.chars;
    options.stamp = checksum;
    for (size_t i = 0; i < count; i++)
        members[i] = (struct self_test_member){.options = &options, .produces = i == 0};

    enum status status = run_in_children(take_part, members, sizeof *members, count);
    for (size_t i = 1; !status && i < count; i++) {
        if (members[i].stats.frames != members[0].stats.frames)
            status = fail("process %d got %" PRIu64 " of %" PRIu64 " frames", members[i].pid,
                          members[i].stats.frames, members[0].stats.frames);
    }
    return status;
}
