/* The cameras of one process, each a feed on a thread of its own. These calls are for the main
 * thread. */
#ifndef CLI_CAMERA_THREADS_H
#define CLI_CAMERA_THREADS_H

#include "media/camera_list.h"
#include "media/feed.h"
#include "toolkit/status.h"

/* Before a removed camera's stream is ended without it. */
#define CAMERA_TIME_TO_STOP (250 * MILLISECOND)

enum camera_ending { CAMERA_RUNNING, CAMERA_ENDED, CAMERA_FAILED };

struct camera {
    struct camera *next;
    struct camera_threads *threads;
    char name[GPURING_MAX_NAME + 1], source[CAMERA_LIST_MAX_SOURCE + 1];
    struct media_context context;
    struct feed feed;
    char last_notice[256]; /* its start */

    pthread_t thread;
    atomic_bool done;         /* the thread is about to return */
    enum media_result result; /* once it has been joined */
    enum camera_ending ending;
    int64_t removed_ns; /* 0 while it is on the list */
};

struct camera_threads {
    const struct feed_options *shared; /* all but the name and the path */
    struct camera *first;
    int wake_fd; /* an eventfd, readable when camera_threads_reap() or the log has work */
    bool gpu_failed;
};

/* The options must stay, and wake_fd is never closed. */
enum status camera_threads_init(struct camera_threads *threads, const struct feed_options *shared);

/* Starts what is new on the list or has failed, stops what is not on it, and leaves the rest alone.
 * A camera whose source has changed keeps its ring. */
void camera_threads_apply(struct camera_threads *threads, const struct camera_list *list,
                          bool say_changes);

/* Frees the removed cameras that have stopped, and gives how many have yet to. While any has, call
 * it again within CAMERA_TIME_TO_STOP. */
size_t camera_threads_reap(struct camera_threads *threads);

/* Counts the cameras on the list. */
size_t camera_threads_count(const struct camera_threads *threads, enum camera_ending ending);

/* Ends every stream. Gives false if a thread is stuck, and may still use them and the GPU. */
bool camera_threads_close(struct camera_threads *threads);

#endif
