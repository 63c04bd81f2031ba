#include "serve/previews.h"

#include "serve/results.h"
#include "toolkit/json.h"
#include "toolkit/signals.h"
#include "toolkit/threads.h"

#include <stdlib.h>
#include <string.h>

#define SHORTEST_PERIOD (60 * MILLISECOND)
#define RETRY_PERIOD (500 * MILLISECOND) /* after a problem */
#define CHECK_PERIOD (50 * MILLISECOND)  /* for the end of the stream */
#define LINGER (2 * SECOND)              /* for which a request counts as looking */

/* Few sizes need few converters. */
static const uint32_t sides[] = {160, 240, 320, 480, 640, 960, 1280, 1920};

struct preview {
    struct viewed_ring viewed; /* the thread's own, but for the name */
    struct origins origins;

    /* The lock guards the rest. */
    struct preview *next;
    pthread_cond_t asked;
    bool wanted;
    int64_t asked_ns;
    uint32_t side; /* the largest that a viewer has asked for lately */
    int64_t side_asked_ns;
    struct thumbnail thumbnail; /* which only the thread changes */
    uint64_t stamp; /* when it was taken, in microseconds, so that it differs after a restart */
    char problem[GPURING_ERROR_SIZE];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t thread_ended = PTHREAD_COND_INITIALIZER;
static struct preview *previews;
static unsigned threads;

static bool take_thumbnail(struct preview *preview, uint32_t side, struct thumbnail *thumbnail)
{
    struct viewed_ring *viewed = &preview->viewed;

    if (!viewed_ring_attach(viewed))
        return false;
    return viewed->state.newest->desc.content == GPURING_IMAGE
               ? thumbnail_of_newest(viewed, side, &preview->thumbnail, thumbnail)
               : results_take(viewed, &preview->origins, side, thumbnail);
}

static void take_picture(struct preview *preview)
{
    struct thumbnail thumbnail;
    uint32_t side = preview->side;

    preview->wanted = false;
    pthread_mutex_unlock(&lock);
    bool taken = take_thumbnail(preview, side, &thumbnail);
    pthread_mutex_lock(&lock);
    memcpy(preview->problem, preview->viewed.problem, sizeof preview->problem);
    if (taken) {
        thumbnail_free(&preview->thumbnail);
        preview->thumbnail = thumbnail;
        preview->stamp = (uint64_t)now_ns() / 1000;
    }
}

static void free_preview(struct preview *preview)
{
    viewed_ring_free(&preview->viewed);
    origins_free(&preview->origins);
    thumbnail_free(&preview->thumbnail);
    pthread_cond_destroy(&preview->asked);
    free(preview);
}

static void *keep_previewing(void *argument)
{
    struct preview *preview = argument;
    int64_t due_ns = 0;

    pthread_mutex_lock(&lock);
    for (int64_t now; !stop_requested && (now = now_ns()) < preview->asked_ns + LINGER;) {
        int64_t wake_ns = now + CHECK_PERIOD;

        if (preview->wanted && now >= due_ns) {
            take_picture(preview);
            bool is_stuck =
                preview->problem[0] && now - (int64_t)preview->stamp * 1000 > RETRY_PERIOD;
            due_ns = now + (is_stuck ? RETRY_PERIOD : SHORTEST_PERIOD);
        } else {
            wait_until(&preview->asked, &lock,
                       preview->wanted && due_ns < wake_ns ? due_ns : wake_ns);
        }
        pthread_mutex_unlock(&lock);
        viewed_ring_check(&preview->viewed);
        origins_check(&preview->origins);
        pthread_mutex_lock(&lock);
    }
    struct preview **link = &previews;
    while (*link != preview)
        link = &(*link)->next;
    *link = preview->next;
    pthread_mutex_unlock(&lock);
    free_preview(preview);

    pthread_mutex_lock(&lock);
    threads--;
    pthread_cond_signal(&thread_ended);
    pthread_mutex_unlock(&lock);
    return NULL;
}

static struct preview *find_preview(const char *name)
{
    struct preview *preview = previews;

    while (preview && strcmp(preview->viewed.state.name, name) != 0)
        preview = preview->next;
    return preview;
}

static struct preview *start_preview(const char *name)
{
    struct preview *preview = calloc(1, sizeof *preview);
    pthread_t thread;

    if (!preview)
        return NULL;
    snprintf(preview->viewed.state.name, RING_NAME_SIZE, "%s", name);
    pthread_cond_init(&preview->asked, NULL);
    if (thread_start(&thread, keep_previewing, preview) != 0) {
        free_preview(preview);
        return NULL;
    }
    pthread_detach(thread);
    threads++;
    preview->next = previews;
    previews = preview;
    return preview;
}

static void ask(struct preview *preview, uint64_t least_side)
{
    size_t step = 0;

    while (step + 1 < sizeof sides / sizeof *sides && sides[step] < least_side)
        step++;
    preview->asked_ns = now_ns();
    if (sides[step] >= preview->side || preview->asked_ns - preview->side_asked_ns > LINGER) {
        preview->side = sides[step];
        preview->side_asked_ns = preview->asked_ns;
    }
    preview->wanted = true;
    pthread_cond_signal(&preview->asked);
}

static size_t bytes_to_send(const struct preview *preview, const struct preview_request *request)
{
    return preview && preview->stamp != request->known_stamp ? preview->thumbnail.size : 0;
}

static void put_overlay(struct json *json, const struct thumbnail *thumbnail)
{
    json_string(json, "origin", thumbnail->origin);
    json_boxes(json, &thumbnail->boxes);
    if (thumbnail->scale.high) {
        json_begin_array(json, "scale");
        json_uint(json, NULL, thumbnail->scale.low);
        json_uint(json, NULL, thumbnail->scale.high);
        json_end_array(json);
    }
}

static void put_note(struct json *json, const struct preview *preview,
                     const struct preview_request *request)
{
    json_begin_object(json, NULL);
    json_string(json, "name", request->name);
    json_string(json, "problem", preview ? preview->problem : "the server cannot start a thread");
    json_uint(json, "bytes", bytes_to_send(preview, request));
    if (preview && preview->thumbnail.jpeg) {
        const struct thumbnail *thumbnail = &preview->thumbnail;

        json_uint(json, "stamp", preview->stamp);
        json_uint(json, "age_ns", (uint64_t)now_ns() - (uint64_t)thumbnail->publish_time_ns);
        json_bool(json, "damaged", thumbnail->damaged);
        if (thumbnail->capture_delay_ns != GPURING_NO_TIME)
            json_int(json, "capture_delay_ns", thumbnail->capture_delay_ns);
    }
    if (bytes_to_send(preview, request))
        put_overlay(json, &preview->thumbnail);
    json_end_object(json);
}

void previews_print(FILE *out, const struct preview_request *requests, size_t count)
{
    const struct preview *found[MAX_RINGS];
    struct json json = {.out = out};

    pthread_mutex_lock(&lock);
    json_begin_array(&json, NULL);
    for (size_t i = 0; i < count; i++) {
        struct preview *preview = find_preview(requests[i].name);

        if (preview || (preview = start_preview(requests[i].name)))
            ask(preview, requests[i].side);
        put_note(&json, preview, &requests[i]);
        found[i] = preview;
    }
    json_end_array(&json);
    for (size_t i = 0; i < count; i++) {
        if (bytes_to_send(found[i], &requests[i]))
            fwrite(found[i]->thumbnail.jpeg, 1, found[i]->thumbnail.size, out);
    }
    pthread_mutex_unlock(&lock);
}

void previews_wait(void)
{
    pthread_mutex_lock(&lock);
    while (threads)
        pthread_cond_wait(&thread_ended, &lock);
    pthread_mutex_unlock(&lock);
}
