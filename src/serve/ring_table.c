#include "serve/ring_table.h"

#include "media/clock.h"
#include "serve/threads.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define FRESH_FOR (250 * MILLISECOND)
#define ANSWER_TIMEOUT (500 * MILLISECOND)

struct entry {
    struct entry *next; /* in order of name */
    uint64_t id;
    char name[RING_NAME_SIZE];
    struct ring_state *state; /* of the last look */
    struct ring_state *spare; /* which a look in progress fills, without the lock */
    int64_t asked_ns;         /* when the last look began */
    bool listed;
    bool looking;
    bool silent; /* its last look timed out */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t looks_done = PTHREAD_COND_INITIALIZER;
static struct entry *entries;
static size_t listed, omitted;
static size_t awaited; /* entries that are looking and not silent */
static uint64_t last_id;

static void free_state(struct ring_state *state)
{
    if (state)
        free(state->slots);
    free(state);
}

static void free_entry(struct entry *entry)
{
    if (entry) {
        free_state(entry->state);
        free_state(entry->spare);
    }
    free(entry);
}

static struct entry *new_entry(const char *name)
{
    struct entry *entry = calloc(1, sizeof *entry);

    if (!entry || !(entry->state = calloc(1, sizeof *entry->state)) ||
        !(entry->spare = calloc(1, sizeof *entry->spare))) {
        free_entry(entry);
        return NULL;
    }
    entry->id = ++last_id;
    snprintf(entry->name, sizeof entry->name, "%s", name);
    memcpy(entry->state->name, entry->name, sizeof entry->name);
    memcpy(entry->spare->name, entry->name, sizeof entry->name);
    return entry;
}

static void *look(void *argument)
{
    struct entry *entry = argument;
    struct ring_state *fresh = entry->spare;

    ring_state_refresh(fresh);

    pthread_mutex_lock(&lock);
    entry->spare = entry->state;
    entry->state = fresh;
    if (!entry->silent && --awaited == 0)
        pthread_cond_broadcast(&looks_done);
    entry->silent = fresh->result == -ETIMEDOUT;
    entry->looking = false;
    pthread_mutex_unlock(&lock);
    return NULL;
}

static void set_error(struct entry *entry, int result, const char *message)
{
    entry->state->result = result;
    snprintf(entry->state->error, sizeof entry->state->error, "%s", message);
}

static void start_look(struct entry *entry)
{
    int64_t now = now_ns();

    if (entry->looking || (entry->asked_ns && now - entry->asked_ns < FRESH_FOR))
        return;
    entry->asked_ns = now;
    entry->spare->mark = entry->state->mark;
    entry->looking = job_start(look, entry);
    if (!entry->looking)
        set_error(entry, -EAGAIN, "the server cannot start a thread to look at this ring");
    awaited += entry->looking && !entry->silent;
}

/* Names come in order, so the search goes on from where the last one ended. */
static int note_ring(const char *name, void *context)
{
    struct entry ***link = context;

    while (**link && strcmp((**link)->name, name) < 0)
        *link = &(**link)->next;
    struct entry *entry = **link;
    bool known = entry && strcmp(entry->name, name) == 0;
    if (listed == MAX_RINGS || (!known && !(entry = new_entry(name)))) {
        omitted++;
        return 0;
    }
    if (!known) {
        entry->next = **link;
        **link = entry;
    }
    entry->listed = true;
    listed++;
    start_look(entry);
    return 0;
}

static void drop_unlisted(void)
{
    for (struct entry **link = &entries, *entry; (entry = *link);) {
        if (entry->listed || entry->looking) {
            link = &entry->next;
        } else {
            *link = entry->next;
            free_entry(entry);
        }
    }
}

static int list_rings(void)
{
    struct entry **link = &entries;

    listed = omitted = 0;
    for (struct entry *entry = entries; entry; entry = entry->next)
        entry->listed = false;
    int result = gpuring_list(note_ring, (void *)&link);
    if (result == 0)
        drop_unlisted();
    return result;
}

/* Gives up on the looks that have taken too long. Gives when the next one will have, or 0. */
static int64_t expire_looks(void)
{
    int64_t now = now_ns(), next = 0;

    for (struct entry *entry = entries; entry; entry = entry->next) {
        int64_t deadline = entry->asked_ns + ANSWER_TIMEOUT;

        if (!entry->looking || entry->silent)
            continue;
        if (deadline > now) {
            next = next && next < deadline ? next : deadline;
            continue;
        }
        entry->silent = true;
        set_error(entry, -ETIMEDOUT, "no process of this ring answers: they may all be stopped");
        if (--awaited == 0)
            pthread_cond_broadcast(&looks_done);
    }
    return next;
}

/* Other requests may start looks meanwhile, which this one need not see the end of. */
static void wait_for_looks(void)
{
    int64_t limit = now_ns() + ANSWER_TIMEOUT;

    for (int64_t deadline; (deadline = expire_looks()) && deadline <= limit;)
        wait_until(&looks_done, &lock, deadline);
}

/* Not one that has gone since it was listed, or whose first look another request awaits. */
static bool is_shown(const struct entry *entry)
{
    const struct ring_state *state = entry->state;

    return entry->listed && state->result != -ENOENT && (state->result < 0 || state->slots);
}

int ring_table_print(FILE *out, void (*print)(FILE *, const struct ring_list *))
{
    struct ring_list list = {0};

    pthread_mutex_lock(&lock);
    int result = list_rings();
    if (result == 0) {
        wait_for_looks();
        for (const struct entry *entry = entries; entry; entry = entry->next) {
            if (is_shown(entry))
                list.rings[list.count++] = (struct listed_ring){entry->id, entry->state};
        }
        list.omitted = omitted;
        print(out, &list);
    }
    pthread_mutex_unlock(&lock);
    return result;
}

bool ring_table_name(uint64_t id, char name[RING_NAME_SIZE])
{
    pthread_mutex_lock(&lock);
    const struct entry *entry = entries;
    while (entry && entry->id != id)
        entry = entry->next;
    if (entry)
        memcpy(name, entry->name, sizeof entry->name);
    pthread_mutex_unlock(&lock);
    return entry != NULL;
}

void ring_table_free(void)
{
    for (struct entry *entry; (entry = entries);) {
        entries = entry->next;
        free_entry(entry);
    }
}
