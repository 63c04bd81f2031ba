/* One thread that waits on descriptors and timers for the whole process. It runs only while it has
 * users. Handlers run one at a time with the loop's lock held, and must not wait for anyone. */
#ifndef GR_EVENT_LOOP_H
#define GR_EVENT_LOOP_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

struct gr_handler {
    void (*run)(void *context);
    void *context;
};

struct gr_timer {
    struct gr_handler handler;
    int64_t due; /* 0 while it is not set */
    struct gr_timer *next;
};

struct gr_loop {
    const char *name;
    pthread_mutex_t users_lock; /* for users, and starting and stopping */
    pthread_mutex_t turn, lock; /* taking turn first keeps a busy thread from starving the rest */
    unsigned users;
    pthread_t thread;
    int epoll_fd, wake_fd;
    bool stopping, in_handler;
    struct gr_timer *timers; /* earliest first */
};

/* Also what a forked child resets a loop to. */
#define GR_LOOP(thread_name)                                                                       \
    {                                                                                              \
        .name = (thread_name), .users_lock = PTHREAD_MUTEX_INITIALIZER,                            \
        .turn = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER                       \
    }

/* The first user starts the thread, and the last ends it. Not for handlers. */
int gr_loop_retain(struct gr_loop *loop);
void gr_loop_release(struct gr_loop *loop);

void gr_loop_lock(struct gr_loop *loop);
void gr_loop_unlock(struct gr_loop *loop);

/* The rest need the lock. */

/* Runs a handler on epoll's events, until the descriptor is removed. Gives 0 or an error. */
int gr_loop_add(struct gr_loop *loop, int fd, uint32_t events, struct gr_handler *handler);

/* Call it before closing: epoll keeps a descriptor that another process also has. */
void gr_loop_remove(struct gr_loop *loop, int fd);

/* Runs a timer's handler once, at a time. GR_NEVER takes it back. */
void gr_loop_set_timer(struct gr_loop *loop, struct gr_timer *timer, int64_t due);

/* The same, unless it is set for earlier. */
void gr_loop_set_timer_by(struct gr_loop *loop, struct gr_timer *timer, int64_t due);

/* Handles at most one descriptor and one timer. Gives whether there was either. */
bool gr_loop_step(struct gr_loop *loop);

#endif
