/* Ctrl-C, SIGTERM and SIGHUP ask the tool to stop. Every wait in it ends when they do. */
#ifndef TOOLKIT_SIGNALS_H
#define TOOLKIT_SIGNALS_H

#include "media/clock.h"
#include "media/context.h"
#include "toolkit/status.h"

#include <gpuring.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

struct feed;

/* The handler sets it, and any thread may read it. It guards no data. */
extern atomic_int stop_requested;

/* The same for gpuring_options.interrupt, which the library reads atomically. */
#define STOP_FLAG ((const volatile int *)&stop_requested)

void signals_install(void);

/* From now on SIGHUP is no request to stop. It is kept for signals_take_hangup(), and written to
 * an eventfd, which must stay open. */
void signals_keep_hangups(int wake_fd);
bool signals_take_hangup(void);

/* Name the handle whose waits a request interrupts, or NULL before freeing it. */
void signals_watch_feed(struct feed *feed);
void signals_watch_consumer(struct gpuring_consumer *consumer);
void signals_watch_media(struct media_context *context);

/* Gives STATUS_OK once fd is readable, STATUS_END or an unreported STATUS_TIMEOUT. */
enum status wait_readable(int fd, int64_t timeout_ns);

/* Gives STATUS_OK or STATUS_END. */
enum status sleep_for(int64_t ns);

#endif
