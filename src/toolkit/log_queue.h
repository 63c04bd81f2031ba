/* Carries text to standard error on a thread of its own, so that nobody else waits for the log. */
#ifndef TOOLKIT_LOG_QUEUE_H
#define TOOLKIT_LOG_QUEUE_H

#include <stdio.h>

/* Gives a stream of which each flush joins the queue, or NULL with errno set. The thread calls
 * on_empty whenever it has caught up. */
FILE *log_queue_start(void (*on_empty)(void));

/* The flushes that have yet to be written. */
size_t log_queue_length(void);

/* Waits for them. After a request to stop, it gives up on a log that takes none for a second. */
void log_queue_finish(void);

#endif
