/* Sources on different threads keep their frames, messages, notices and interrupts apart, and print
 * nothing. */
#include "media/source.h"

#include <check.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#define SIDE 16
#define FRAMES 40
#define SOUND_JOBS 6

struct kind {
    const char *stream_header, *frame_header;
    size_t frame_size;
    int notices;
};

static const struct kind y4m = {"YUV4MPEG2 W16 H16 Cmono\n", "FRAME\n", SIDE *SIDE, 0};

/* Rings lack grey with alpha, so each source gives one notice that it is converted to RGBA. */
static const struct kind pam = {
    "", "P7\n#\nWIDTH 16\nHEIGHT 16\nDEPTH 2\nMAXVAL 255\nTUPLTYPE GRAYSCALE_ALPHA\nENDHDR\n",
    2 * SIDE *SIDE, 1};

struct job {
    pthread_t thread;
    struct media_context context;
    char path[32];
    uint8_t first_value;

    enum media_result result;
    int frames, wrong_bytes, notices;
};

static void count_notice(void *job, enum media_notice kind, const char *text)
{
    (void)kind;
    (void)text;
    ((struct job *)job)->notices++;
}

static void *run_job(void *argument)
{
    struct job *job = argument;
    struct source_spec spec = {.path = job->path, .timeout_ns = GPURING_FOREVER};
    struct source source;
    uint8_t bytes[4 * SIDE * SIDE];

    job->result = source_open(&source, &job->context, &spec);
    while (!job->result && !(job->result = source_next(&source))) {
        ck_assert_uint_le(source.picture.size, sizeof bytes);
        source.picture.bytes = bytes;
        job->result = source_read(&source);
        if (job->result)
            break;
        for (size_t i = 0; i < source.picture.size; i++)
            job->wrong_bytes += bytes[i] != job->first_value + job->frames;
        job->frames++;
    }
    source_close(&source);
    return NULL;
}

static void start_job(struct job *job, int fd)
{
    snprintf(job->path, sizeof job->path, "/proc/self/fd/%d", fd);
    ck_assert_int_eq(media_context_init(&job->context, count_notice, job), MEDIA_OK);
    ck_assert_int_eq(pthread_create(&job->thread, NULL, run_job, job), 0);
}

static void finish_job(struct job *job)
{
    pthread_join(job->thread, NULL);
    media_context_close(&job->context);
}

/* Every byte of frame N is first_value + N. */
static int make_file(const struct kind *kind, uint8_t first_value, off_t missing_bytes)
{
    int fd = memfd_create("clip", 0);
    uint8_t bytes[4 * SIDE * SIDE];

    dprintf(fd, "%s", kind->stream_header);
    for (int i = 0; i < FRAMES; i++) {
        memset(bytes, first_value + i, sizeof bytes);
        dprintf(fd, "%s", kind->frame_header);
        ck_assert_int_eq(write(fd, bytes, kind->frame_size), kind->frame_size);
    }
    ck_assert_int_eq(ftruncate(fd, lseek(fd, 0, SEEK_CUR) - missing_bytes), 0);
    return fd;
}

static void wait_until_read(int pipe_fd)
{
    int unread;

    while (ioctl(pipe_fd, FIONREAD, &unread) == 0 && unread)
        usleep(1000);
}

static void run_many(const struct kind *kind)
{
    struct job sound[SOUND_JOBS] = {0}, failing = {0}, stalled = {0};
    int printed = memfd_create("printed", 0);
    int pipe_fds[2];

    /* Check runs each test in a process of its own, and reports through another descriptor. */
    fflush(NULL);
    dup2(printed, STDOUT_FILENO);
    dup2(printed, STDERR_FILENO);

    ck_assert_int_eq(pipe(pipe_fds), 0);
    dprintf(pipe_fds[1], "%s%s", kind->stream_header, kind->frame_header);
    start_job(&stalled, pipe_fds[0]);
    wait_until_read(pipe_fds[0]);

    start_job(&failing, make_file(kind, 0, SIDE));
    for (int i = 0; i < SOUND_JOBS; i++) {
        sound[i].first_value = (uint8_t)(i * FRAMES);
        start_job(&sound[i], make_file(kind, sound[i].first_value, 0));
    }
    media_interrupt(&stalled.context);

    finish_job(&stalled);
    ck_assert_int_eq(stalled.result, MEDIA_END);
    ck_assert_int_eq(stalled.frames, 0);
    ck_assert_str_eq(stalled.context.message, "");

    finish_job(&failing);
    ck_assert_int_eq(failing.result, MEDIA_ERROR);
    ck_assert_int_eq(failing.frames, FRAMES - 1);
    ck_assert_ptr_nonnull(strstr(failing.context.message, failing.path));
    ck_assert_ptr_nonnull(strstr(failing.context.message, "cut off"));

    for (int i = 0; i < SOUND_JOBS; i++) {
        finish_job(&sound[i]);
        ck_assert_str_eq(sound[i].context.message, "");
        ck_assert_int_eq(sound[i].result, MEDIA_END);
        ck_assert_int_eq(sound[i].frames, FRAMES);
        ck_assert_int_eq(sound[i].wrong_bytes, 0);
        ck_assert_int_eq(sound[i].notices, kind->notices);
    }
    fflush(NULL);
    ck_assert_int_eq(lseek(printed, 0, SEEK_END), 0);
}

START_TEST(y4m_sources_are_independent)
{
    run_many(&y4m);
}
END_TEST

START_TEST(ffmpeg_sources_are_independent)
{
    run_many(&pam);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("media");
    TCase *cases = tcase_create("many sources");
    SRunner *runner = srunner_create(suite);

    tcase_set_timeout(cases, 60);
    tcase_add_test(cases, y4m_sources_are_independent);
    if (HAVE_FFMPEG)
        tcase_add_test(cases, ffmpeg_sources_are_independent);
    else
        puts("Skipped ffmpeg_sources_are_independent: built without FFmpeg");
    suite_add_tcase(suite, cases);
    srunner_set_fork_status(runner, CK_FORK);
    srunner_run_all(runner, CK_ENV);

    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
