#include "stream/camera_threads.h"

#include "media/url.h"
#include "stream/camera_log.h"
#include "toolkit/console.h"
#include "toolkit/signals.h"
#include "toolkit/threads.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#define TIME_TO_GIVE_UP (2 * SECOND)      /* at exit, once no more cameras stop */
#define TIME_TO_END_STREAMS (30 * SECOND) /* the same, while readers would take it for a crash */

enum status camera_threads_init(struct camera_threads *threads, const struct feed_options *shared)
{
    *threads = (struct camera_threads){.shared = shared};
    threads->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    camera_log_init(threads->wake_fd);
    return threads->wake_fd < 0 ? fail("cannot make an eventfd: %s", strerror(errno)) : STATUS_OK;
}

/* Each attempt to connect may repeat a warning. */
static void say_notice(void *user, enum media_notice kind, const char *text)
{
    struct camera *camera = user;
    size_t compared = sizeof camera->last_notice - 1;

    if (kind == MEDIA_WAITING || strncmp(text, camera->last_notice, compared) == 0)
        return;
    snprintf(camera->last_notice, sizeof camera->last_notice, "%s", text);
    if (kind == MEDIA_MEMORY)
        camera_log_memory(camera->name, camera->source, text);
    else
        camera_log_add(camera->name, camera->source, "%s", text);
}

static void *run_camera(void *argument)
{
    struct camera *camera = argument;

    feed_join_ring(&camera->feed, false);
    camera->result = feed_run(&camera->feed);
    camera->done = true; /* partner: join_if_done() */
    eventfd_write(camera->threads->wake_fd, 1);
    return NULL;
}

static void free_camera(struct camera *camera)
{
    if (camera->feed.context) {
        feed_close(&camera->feed);
        media_context_close(&camera->context);
    }
    free(camera);
}

/* One command line serves sources of all kinds, so each gets only the options that suit it. */
static struct feed_options options_for(const struct camera *camera)
{
    struct feed_options options = *camera->threads->shared;
    struct source_spec *spec = &options.source;
    bool device = names_device(camera->source);

    options.writer.name = camera->name;
    spec->path = camera->source;
    spec->loop &= !device && !is_url(camera->source);
    if (!device) {
        spec->format = 0;
        spec->compressed_format = NULL;
        spec->size = (struct dimensions){0};
    }
    return options;
}

/* Gives NULL after a failure. */
static struct camera *new_camera(struct camera_threads *threads, const struct camera_entry *entry)
{
    struct camera *camera = calloc(1, sizeof *camera);

    if (!camera) {
        camera_log_add(entry->name, entry->source, "failed: out of memory");
        return NULL;
    }
    camera->threads = threads;
    snprintf(camera->name, sizeof camera->name, "%s", entry->name);
    snprintf(camera->source, sizeof camera->source, "%s", entry->source);

    enum media_result result = media_context_init(&camera->context, say_notice, camera);
    if (!result) {
        struct feed_options options = options_for(camera);

        result = feed_init(&camera->feed, &camera->context, &options);
    }
    if (!result)
        return camera;
    camera_log_add(camera->name, camera->source, "failed: %s", camera->context.message);
    free_camera(camera);
    return NULL;
}

static void start_thread(struct camera *camera)
{
    int error = thread_start(&camera->thread, run_camera, camera);

    if (error) {
        camera->ending = CAMERA_FAILED;
        camera_log_add(camera->name, camera->source, "failed: cannot start a thread: %s",
                       strerror(error));
    }
}

static void remove_camera(struct camera *camera)
{
    if (camera->removed_ns)
        return;
    camera->removed_ns = now_ns();
    feed_interrupt(&camera->feed);
}

/* Gives the link to the camera of a name, or the one at the end. */
static struct camera **find(struct camera_threads *threads, const char *name)
{
    struct camera **link = &threads->first;

    while (*link && ((*link)->removed_ns || strcmp((*link)->name, name) != 0))
        link = &(*link)->next;
    return link;
}

/* A camera that was removed may still be on its way out. */
static bool has_predecessor(struct camera_threads *threads, const char *name)
{
    for (struct camera *camera = threads->first; camera; camera = camera->next) {
        if (strcmp(camera->name, name) == 0 && !feed_has_left_ring(&camera->feed))
            return true;
    }
    return false;
}

static void apply_entry(struct camera_threads *threads, const struct camera_entry *entry,
                        bool say_changes)
{
    struct camera **link = find(threads, entry->name);
    struct camera *old = *link;
    bool same_source = old && strcmp(old->source, entry->source) == 0;

    if (same_source && old->ending != CAMERA_FAILED)
        return;

    struct camera *camera = new_camera(threads, entry);
    if (!camera)
        return;
    if (say_changes)
        camera_log_add(camera->name, camera->source, "%s",
                       same_source ? "started again"
                       : old       ? "the source has changed"
                                   : "added");
    if (has_predecessor(threads, camera->name))
        feed_join_ring(&camera->feed, true);
    if (old)
        remove_camera(old);
    camera->next = old;
    *link = camera;
    start_thread(camera);
}

void camera_threads_apply(struct camera_threads *threads, const struct camera_list *list,
                          bool say_changes)
{
    for (struct camera *camera = threads->first; camera; camera = camera->next) {
        if (!camera->removed_ns && !camera_list_find(list, camera->name)) {
            remove_camera(camera);
            camera_log_add(camera->name, camera->source, "removed");
        }
    }
    for (size_t i = 0; i < list->count && !stop_requested; i++)
        apply_entry(threads, &list->entries[i], say_changes);
}

static void join_if_done(struct camera *camera)
{
    if (camera->ending || !camera->done) /* partner: run_camera() */
        return;
    pthread_join(camera->thread, NULL);
    camera->ending = camera->result == MEDIA_END ? CAMERA_ENDED : CAMERA_FAILED;
    camera->threads->gpu_failed |= feed_get_status(&camera->feed).gpu_failed;
    if (camera->removed_ns)
        return;
    if (camera->ending == CAMERA_FAILED)
        camera_log_add(camera->name, camera->source, "failed: %s", camera->context.message);
    else
        camera_log_add(camera->name, camera->source, "ended");
}

size_t camera_threads_reap(struct camera_threads *threads)
{
    size_t stopping = 0;
    eventfd_t ignored;

    eventfd_read(threads->wake_fd, &ignored);
    for (struct camera **link = &threads->first, *camera; (camera = *link);) {
        join_if_done(camera);
        if (camera->removed_ns && camera->ending) {
            *link = camera->next;
            free_camera(camera);
            continue;
        }
        if (camera->removed_ns && now_ns() - camera->removed_ns >= CAMERA_TIME_TO_STOP)
            feed_abandon(&camera->feed);
        stopping += camera->removed_ns != 0;
        link = &camera->next;
    }
    return stopping;
}

size_t camera_threads_count(const struct camera_threads *threads, enum camera_ending ending)
{
    size_t count = 0;

    for (const struct camera *camera = threads->first; camera; camera = camera->next)
        count += !camera->removed_ns && camera->ending == ending;
    return count;
}

static bool all_streams_have_ended(const struct camera_threads *threads)
{
    for (struct camera *camera = threads->first; camera; camera = camera->next) {
        if (!feed_has_left_ring(&camera->feed))
            return false;
    }
    return true;
}

bool camera_threads_close(struct camera_threads *threads)
{
    struct pollfd wake = {.fd = threads->wake_fd, .events = POLLIN};
    int64_t progress_ns = now_ns();

    for (struct camera *camera = threads->first; camera; camera = camera->next) {
        if (threads->gpu_failed && !camera->removed_ns)
            feed_fail(&camera->feed);
        remove_camera(camera);
    }
    for (size_t before = SIZE_MAX, left; (left = camera_threads_reap(threads)); before = left) {
        if (left < before)
            progress_ns = now_ns();
        if (now_ns() - progress_ns >
            (all_streams_have_ended(threads) ? TIME_TO_GIVE_UP : TIME_TO_END_STREAMS))
            return false;
        poll(&wake, 1, CAMERA_TIME_TO_STOP / MILLISECOND);
    }
    return true;
}
