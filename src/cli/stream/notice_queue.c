#include "stream/notice_queue.h"

#include "toolkit/console.h"
#include "toolkit/text.h"

#include <stdlib.h>

void notice_queue_add(struct notice_queue *queue, const char *subject, const char *text)
{
    char *line;

    if (asprintf(&line, "%s: %s", subject, text) < 0)
        line = NULL;
    pthread_mutex_lock(&queue->lock);
    if (line && queue->count < NOTICE_QUEUE_LENGTH) {
        queue->lines[(queue->first + queue->count++) % NOTICE_QUEUE_LENGTH] = line;
        line = NULL;
    } else {
        queue->lost++;
    }
    pthread_mutex_unlock(&queue->lock);
    free(line);
}

bool notice_queue_print_one(struct notice_queue *queue)
{
    char *line = NULL;
    uint64_t lost = 0;

    pthread_mutex_lock(&queue->lock);
    if (queue->count) {
        line = queue->lines[queue->first];
        queue->first = (queue->first + 1) % NOTICE_QUEUE_LENGTH;
        queue->count--;
    } else {
        lost = queue->lost;
        queue->lost = 0;
    }
    pthread_mutex_unlock(&queue->lock);

    if (lost)
        say("left out %s while the log was not being read", text_count(lost, "message").chars);
    if (!line)
        return false;
    say("%s", line);
    free(line);
    return true;
}
