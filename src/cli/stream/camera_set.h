/* The cameras of one process, each a feed on a thread of its own. These calls are for the main
 * thread. */
#ifndef CLI_CAMERA_SET_H
#define CLI_CAMERA_SET_H

#include "media/camera_list.h"
#include "media/feed.h"
#include "toolkit/status.h"

enum camera_ending { CAMERA_GOING, CAMERA_ENDED, CAMERA_FAILED };

struct camera {
    struct camera *next;
    struct camera_set *set;
    char *name, *source;
    struct media_context context;
    struct feed feed;
    char last_notice[256]; /* its start */

    pthread_t thread;
    atomic_bool done;         /* the thread is about to return */
    enum media_result result; /* once it has been joined */
    enum camera_ending ending;
    int64_t removed_ns; /* 0 while it is on the list */
};

struct camera_set {
    struct feed_options shared; /* all but the name and the path */
    struct camera *first;
    int wake_fd; /* an eventfd, readable when camera_set_tend() has work */
    bool gpu_failed;
};

/* A failure leaves nothing to close. */
enum status camera_set_init(struct camera_set *set, const struct feed_options *shared);

/* Starts what is new on the list or has failed, stops what is not on it, and leaves the rest alone.
 * A camera whose source has changed keeps its ring. */
void camera_set_apply(struct camera_set *set, const struct camera_list *list, bool say_changes);

/* Clears away cameras that have stopped. Gives how soon to call it again at the latest, or
 * GPURING_FOREVER. */
int64_t camera_set_tend(struct camera_set *set);

/* Counts the cameras on the list. */
size_t camera_set_count(const struct camera_set *set, enum camera_ending ending);

/* Ends every stream. Gives false if a thread is stuck, and may still use the set and the GPU. */
bool camera_set_close(struct camera_set *set);

#endif
