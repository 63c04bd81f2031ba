/* Words for the tests of sets. A test frees its set with unwatch(). */
#ifndef SETS_H
#define SETS_H

#include <gpuring_set.h>

#include "harness/harness.h"

#define ROOM 300

extern struct gpuring_set *set;

/* The last batch. */
extern struct batch {
    struct gpuring_frame *frames[ROOM];
    uint32_t indexes[ROOM];
    int count;
} batch;

/* The names are separated by spaces. */
#define try_watch(names, ...) new_set(names, SIZED(gpuring_set_options, __VA_ARGS__))
#define watch(...) OK(try_watch(__VA_ARGS__))
int new_set(const char *names, struct gpuring_set_options options);
void unwatch(void);

#define try_take(timeout, room, ...)                                                               \
    take_batch(timeout, room, SIZED(gpuring_set_request, __VA_ARGS__))
int take_batch(int64_t timeout_ns, uint32_t room, struct gpuring_set_request request);

/* Checks and releases the last batch, and describes it by source numbers, as in "a:3 b:0". */
const char *give_back(void);
#define expect_batch(wanted, ...)                                                                  \
    do {                                                                                           \
        OK(try_take(PATIENCE, ROOM, __VA_ARGS__));                                                 \
        const char *got = give_back();                                                             \
        ck_assert_str_eq(got, wanted);                                                             \
    } while (0)

struct gpuring_set_info ring_info(uint32_t index);
void await_state(uint32_t index, uint32_t state);

/* A ring and its producer, in this process. */
struct camera {
    struct gpuring *ring;
    struct gpuring_producer *producer;
    uint64_t sent;
};

struct camera plug_in(const char *name);
void unplug(struct camera *camera);
void shoot(struct camera *camera, int frames); /* they are finished when it returns */

#endif
