#include "serve/previews.h"

#include "serve/snapshot.h"
#include "serve/threads.h"
#include "toolkit/signals.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define SHORTEST_PERIOD (60 * MILLISECOND)
#define RETRY_PERIOD (500 * MILLISECOND) /* after a problem */
#define CHECK_PERIOD (50 * MILLISECOND)  /* for the end of the stream */
#define LINGER (2 * SECOND)              /* for which a request counts as looking */

/* Few sizes need few converters. */
static const uint32_t sides[] = {160, 240, 320, 480, 640, 960, 1280, 1920};

struct preview {
    struct snapshot_source source; /* the thread's own, but for the name */

    /* The lock guards the rest. */
    struct preview *next;
    pthread_cond_t asked;
    bool wanted;
    int64_t asked_ns;
    uint32_t side; /* the largest that a viewer has asked for lately */
    int64_t side_asked_ns;
    struct snapshot snapshot;
    uint64_t stamp; /* when it was taken, in microseconds, so that it differs after a restart */
    char problem[sizeof((struct snapshot_source *)0)->problem];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct preview *previews;

static void take_picture(struct preview *preview)
{
    struct snapshot snapshot;
    uint32_t side = preview->side;

    preview->wanted = false;
    pthread_mutex_unlock(&lock);
    bool taken = snapshot_take(&preview->source, side, &snapshot);
    pthread_mutex_lock(&lock);
    memcpy(preview->problem, preview->source.problem, sizeof preview->problem);
    if (taken) {
        snapshot_free(&preview->snapshot);
        preview->snapshot = snapshot;
        preview->stamp = (uint64_t)now_ns() / 1000;
    }
}

static void free_preview(struct preview *preview)
{
    snapshot_source_close(&preview->source);
    snapshot_free(&preview->snapshot);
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
            due_ns = now + (preview->problem[0] ? RETRY_PERIOD : SHORTEST_PERIOD);
        } else {
            wait_until(&preview->asked, &lock,
                       preview->wanted && due_ns < wake_ns ? due_ns : wake_ns);
        }
        pthread_mutex_unlock(&lock);
        snapshot_source_check(&preview->source);
        pthread_mutex_lock(&lock);
    }
    struct preview **link = &previews;
    while (*link != preview)
        link = &(*link)->next;
    *link = preview->next;
    pthread_mutex_unlock(&lock);
    free_preview(preview);
    return NULL;
}

static struct preview *find_preview(const char *name)
{
    struct preview *preview = previews;

    while (preview && strcmp(preview->source.state.name, name) != 0)
        preview = preview->next;
    return preview;
}

static struct preview *start_preview(const char *name)
{
    struct preview *preview = calloc(1, sizeof *preview);

    if (!preview)
        return NULL;
    snprintf(preview->source.state.name, RING_NAME_SIZE, "%s", name);
    pthread_cond_init(&preview->asked, NULL);
    if (!thread_start(keep_previewing, preview)) {
        free_preview(preview);
        return NULL;
    }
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

static size_t bytes_to_send(const struct preview *preview, const struct preview_wish *wish)
{
    return preview && preview->stamp != wish->known_stamp ? preview->snapshot.size : 0;
}

static void print_note(FILE *out, const struct preview *preview, const struct preview_wish *wish)
{
    const char *problem = preview ? preview->problem : "the server cannot start a thread";

    fputs("{\"name\": ", out);
    print_json_string(out, wish->name);
    fputs(", \"problem\": ", out);
    print_json_string(out, problem);
    fprintf(out, ", \"bytes\": %zu", bytes_to_send(preview, wish));
    if (preview && preview->snapshot.jpeg) {
        const struct snapshot *snapshot = &preview->snapshot;

        fprintf(out, ", \"stamp\": %" PRIu64 ", \"age_ns\": %" PRIu64 ", \"damaged\": %s",
                preview->stamp, (uint64_t)now_ns() - (uint64_t)snapshot->publish_time_ns,
                snapshot->damaged ? "true" : "false");
        if (snapshot->capture_delay_ns != GPURING_NO_TIME)
            fprintf(out, ", \"capture_delay_ns\": %" PRId64, snapshot->capture_delay_ns);
    }
    fputc('}', out);
}

void previews_print(FILE *out, const struct preview_wish *wishes, size_t count)
{
    const struct preview *found[MAX_RINGS];

    pthread_mutex_lock(&lock);
    fputc('[', out);
    for (size_t i = 0; i < count; i++) {
        struct preview *preview = find_preview(wishes[i].name);

        if (preview || (preview = start_preview(wishes[i].name)))
            ask(preview, wishes[i].side);
        fputs(i ? ", " : "", out);
        print_note(out, preview, &wishes[i]);
        found[i] = preview;
    }
    fputs("]\n", out);
    for (size_t i = 0; i < count; i++) {
        if (bytes_to_send(found[i], &wishes[i]))
            fwrite(found[i]->snapshot.jpeg, 1, found[i]->snapshot.size, out);
    }
    pthread_mutex_unlock(&lock);
}
