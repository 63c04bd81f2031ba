/* Carries messages from threads that must not wait for a terminal or a pipe to the one that prints.
 */
#ifndef CLI_NOTICE_QUEUE_H
#define CLI_NOTICE_QUEUE_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NOTICE_QUEUE_LENGTH 8192

/* Initialise the lock, and zero the rest. */
struct notice_queue {
    pthread_mutex_t lock; /* never held while printing */
    char *lines[NOTICE_QUEUE_LENGTH];
    size_t first, count;
    uint64_t lost; /* to a full queue */
};

void notice_queue_add(struct notice_queue *queue, const char *subject, const char *text);

/* Prints the oldest message. Gives false if there was none. */
bool notice_queue_print_one(struct notice_queue *queue);

#endif
