#include "serve/ring_table.h"

#include "media/clock.h"

#include <pthread.h>
#include <string.h>

#define FRESH_FOR (250 * MILLISECOND)
#define ANSWER_TIMEOUT (500 * MILLISECOND)

/* Reading the table takes either lock, and changing it both. Only the first is held for long. */
static pthread_mutex_t updating = PTHREAD_MUTEX_INITIALIZER, lock = PTHREAD_MUTEX_INITIALIZER;
static struct ring_states table = {.max_rings = MAX_RINGS, .timeout_ns = ANSWER_TIMEOUT};
static int64_t stale_ns;

static int update(void)
{
    struct ring_states old = table, fresh;
    int result = ring_states_take(&old, &fresh);

    pthread_mutex_lock(&lock);
    table = fresh;
    pthread_mutex_unlock(&lock);
    ring_states_free(&old);
    stale_ns = result == 0 ? now_ns() + FRESH_FOR : 0;
    return result;
}

int ring_table_print(FILE *out, void (*print)(FILE *, const struct ring_states *))
{
    pthread_mutex_lock(&updating);
    int result = now_ns() >= stale_ns ? update() : 0;
    if (result == 0)
        print(out, &table);
    pthread_mutex_unlock(&updating);
    return result;
}

bool ring_table_name(uint64_t id, char name[RING_NAME_SIZE])
{
    *name = '\0';
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < table.count; i++) {
        if (table.rings[i].id == id)
            memcpy(name, table.rings[i].name, RING_NAME_SIZE);
    }
    pthread_mutex_unlock(&lock);
    return *name != '\0';
}
