/* What a set's caller sleeps on: one epoll descriptor, which has every ring's wake-up eventfd. It
 * is also the set's public descriptor, so no thread stands between a producer and the caller. */
#ifndef GR_SET_WAIT_H
#define GR_SET_WAIT_H

#include <stdbool.h>
#include <stdint.h>

struct gr_set_wait {
    int epoll_fd;
    int news_fd; /* an eventfd, for news and interrupts */
    int timer;   /* -1 until the descriptor is public */
    int64_t timer_due;
    bool raised; /* news_fd was signalled since the last drain */
};

int gr_set_wait_open(struct gr_set_wait *wait);
void gr_set_wait_close(struct gr_set_wait *wait);

int gr_set_wait_add(const struct gr_set_wait *wait, int fd, uint32_t index);
void gr_set_wait_remove(const struct gr_set_wait *wait, int fd);

/* Sleeps until an event or a time. It is a cancellation point, unless that time has come. Gives
 * whether a signal handler ended the sleep. */
bool gr_set_wait_sleep(const struct gr_set_wait *wait, int64_t until);

/* Takes the events so far, and names the rings that have signalled. Look at them afterwards. */
void gr_set_wait_drain(struct gr_set_wait *wait, void (*mark)(void *context, uint32_t index),
                       void *context);

/* Gives the public descriptor, which starts readable. */
int gr_set_wait_publish(struct gr_set_wait *wait);

static inline bool gr_set_wait_is_public(const struct gr_set_wait *wait)
{
    return wait->timer >= 0;
}

/* These make a public descriptor readable: now, or at a time. */
void gr_set_wait_raise(struct gr_set_wait *wait);
void gr_set_wait_raise_at(struct gr_set_wait *wait, int64_t due);

#endif
