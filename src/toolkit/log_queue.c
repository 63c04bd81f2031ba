#include "toolkit/log_queue.h"

#include "toolkit/signals.h"
#include "toolkit/threads.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct entry {
    struct entry *next;
    size_t size;
    char text[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* never held while writing */
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct entry *first, **end = &first;
static size_t length;
static bool writing; /* from when there is an entry until on_empty has added none */
static void (*when_empty)(void);

static ssize_t add_entry(void *cookie, const char *text, size_t size)
{
    struct entry *entry = calloc(1, sizeof *entry + size);

    (void)cookie;
    if (!entry)
        return 0;
    entry->size = size;
    memcpy(entry->text, text, size);
    pthread_mutex_lock(&lock);
    *end = entry;
    end = &entry->next;
    length++;
    writing = true;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    return (ssize_t)size;
}

static void write_first_entry(void)
{
    struct entry *entry = first;

    pthread_mutex_unlock(&lock);
    for (size_t done = 0; done < entry->size;) {
        ssize_t written = write(STDERR_FILENO, entry->text + done, entry->size - done);

        done = written > 0 ? done + (size_t)written : entry->size;
    }
    pthread_mutex_lock(&lock);
    first = entry->next;
    if (--length == 0)
        end = &first;
    free(entry);
}

static void *write_entries(void *unused)
{
    pthread_mutex_lock(&lock);
    for (;;) {
        while (!first)
            pthread_cond_wait(&changed, &lock);
        write_first_entry();
        if (!first) {
            pthread_mutex_unlock(&lock);
            when_empty();
            pthread_mutex_lock(&lock);
        }
        writing = first != NULL;
        pthread_cond_broadcast(&changed);
    }
    return unused;
}

FILE *log_queue_start(void (*on_empty)(void))
{
    pthread_t thread;

    when_empty = on_empty;
    errno = thread_start(&thread, write_entries, NULL);
    return errno ? NULL : fopencookie(NULL, "w", (cookie_io_functions_t){.write = add_entry});
}

size_t log_queue_length(void)
{
    pthread_mutex_lock(&lock);
    size_t result = length;
    pthread_mutex_unlock(&lock);
    return result;
}

void log_queue_finish(void)
{
    pthread_mutex_lock(&lock);
    while (writing && (wait_until(&changed, &lock, now_ns() + SECOND) || !stop_requested))
        continue;
    pthread_mutex_unlock(&lock);
}
