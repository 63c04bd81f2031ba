/* The loop from one source into one ring. Each feed runs on a thread of its owner's, and shares
 * nothing with other feeds but the GPU.
 *
 *     struct feed feed;
 *     result = feed_init(&feed, &context, &options);
 *     if (!result)
 *         result = feed_run(&feed);
 *     feed_close(&feed);
 */
#ifndef MEDIA_FEED_H
#define MEDIA_FEED_H

#include "media/pace.h"
#include "media/ring_writer.h"
#include "media/source.h"

#include <pthread.h>

struct feed_options {
    struct source_spec source;
    struct ring_writer_options writer;
    struct history_options history;
    struct ratio rate; /* unless zero, paces a file and thins a live source */
    bool realtime;     /* play a file by its own times, unless there is a rate */
    bool backpressure; /* even a camera waits for slow readers, unless writer.live is set */
    uint64_t count;    /* frames to publish or drop; zero for all */

    /* Try a camera or a network source for ever. With writer.owns_name, do the same for a ring that
     * cannot be had for now, and make a ring for a camera that has yet to give a frame. Any other
     * source with writer.owns_name waits out a stopped process that keeps it from its ring. */
    bool reconnect;

    /* These may be NULL. They run on the feed's thread. */
    uint64_t (*stamp)(const struct picture *picture); /* gives eight bytes of metadata */
    void (*on_publish)(void *user, size_t size, int64_t latency_ns);
    void (*on_drop)(void *user); /* for want of a slot */
    void *user;
};

struct feed_status {
    struct gpuring_source_info source;
    uint64_t published;
    uint64_t dropped; /* for want of a slot, lost on the way, or missed in an outage */
    bool unread;      /* no reader was there when it ended */
    bool gpu_failed;  /* for good, and for every feed of the process */
};

struct feed {
    struct media_context *context;
    struct feed_options options;
    struct ring_writer writer;
    struct source source;
    struct history history;
    struct gpu *ring_gpu; /* which decodes, if the ring lies elsewhere than on the options' */
    _Atomic int place;    /* enum feed_place */
    atomic_bool must_fail;

    struct pace pace;
    struct thinning thinning;
    uint64_t taken;          /* frames published or dropped */
    uint64_t missed;         /* frames that readers have yet to be told of */
    uint64_t dropped_before; /* the last frame that was published */
    uint64_t number_offset;  /* these two keep numbers and times rising across connections */
    uint64_t time_offset_ns;
    struct picture_facts last; /* of the newest frame */
    struct frame_moments last_moments;
    double usual_rate; /* the source's own, which no backlog changes */
    int64_t rate_since_ns, rate_since_due_ns;
    uint64_t rate_since_taken;

    struct feed_status status;
    pthread_mutex_t lock; /* for the copy below, and never held for longer than copying takes */
    struct feed_status shown;
};

/* Whether a path is that of a device, which need not be plugged in. */
bool names_device(const char *path);

/* Whatever the result, call feed_close(). Until then the feed must not move, and the context and
 * what the options point to must stay. */
enum media_result feed_init(struct feed *feed, struct media_context *context,
                            const struct feed_options *options);
void feed_close(struct feed *feed);

/* Optional, before feed_run(): joins the ring at once if it exists. To take over is to join beside
 * another feed that is about to leave, so that the stream goes on. */
void feed_join_ring(struct feed *feed, bool takes_over);

/* Runs until the source ends, which gives MEDIA_END, or fails. Then it leaves the ring. Frames
 * before a failure are delivered, and readers see the failure as they see a crash. */
enum media_result feed_run(struct feed *feed);

/* == For other threads == */

/* Makes feed_run() end cleanly. Safe in a signal handler. */
void feed_interrupt(struct feed *feed);

/* Makes its stream end as failed, however the feed itself ends. Any thread may call it. */
void feed_fail(struct feed *feed);

/* Some calls of a source cannot be interrupted, such as looking up a host's name. If an interrupted
 * feed is in one, this ends its stream without waiting for feed_run() to return. */
void feed_abandon(struct feed *feed);

/* Whether its stream has ended, by feed_run() or by this thread's feed_abandon(). */
bool feed_has_left_ring(struct feed *feed);

struct feed_status feed_get_status(struct feed *feed);

#endif
