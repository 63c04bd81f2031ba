#include "reader.h"

#include <errno.h>
#include <gst/base/gstbasesrc.h>

static void change_consumer(struct reader *reader, struct gpuring_consumer *consumer)
{
    GST_OBJECT_LOCK(reader->element);
    struct gpuring_consumer *old = reader->consumer;
    reader->consumer = consumer;
    if (consumer)
        gpuring_consumer_interrupt(consumer, reader->interrupted);
    GST_OBJECT_UNLOCK(reader->element);
    gpuring_consumer_free(old);
}

void reader_leave(struct reader *reader)
{
    change_consumer(reader, NULL);
    g_clear_pointer(&reader->lender, lender_unref);
}

/* The library fits the hold limit to each ring. */
static int learn_holds(struct reader *reader)
{
    struct gpuring_member_info info = {.struct_size = sizeof info};
    int result = gpuring_consumer_info(reader->consumer, &info);

    reader->lender->holds = info.max_holds;
    return result;
}

static int new_consumer(struct reader *reader)
{
    struct lender *lender = reader->lender;
    gboolean lends =
        lender->memory.kind == GPURING_MEMORY_HOST ? reader->zero_copy : lender->context != NULL;
    struct gpuring_consumer_options options = {
        .struct_size = sizeof options,
        .role = reader->role,
        .flags = GPURING_FOLLOW | GPURING_FIT_HOLDS | (reader->newest ? GPURING_START_NEWEST : 0),
        .max_holds = lends ? lender_holds_to_ask(lender, reader->role) : 1,
        .group = reader->group,
    };
    struct gpuring_consumer *consumer;
    int result = gpuring_consumer_new(lender->ring, &options, &consumer);

    if (result < 0)
        return result;
    change_consumer(reader, consumer);
    return learn_holds(reader);
}

static int join(struct reader *reader)
{
    struct gpuring_options options = {.struct_size = sizeof options,
                                      .interrupt = &reader->interrupted};
    struct gpuring *ring;

    gpu_push(reader->context);
    int result = gpuring_open(reader->name, &options, GPURING_FOREVER, &ring);
    gpu_pop(reader->context);
    if (result < 0)
        return result;
    reader->lender = lender_new(ring, reader->context, FALSE);
    progress_start(&reader->progress);
    result = new_consumer(reader);
    if (result < 0)
        reader_leave(reader);
    return result;
}

/* The new ring binds the context that the old one had bound. */
static int follow(struct reader *reader)
{
    struct lender *old = reader->lender;
    struct gpuring *ring;
    int result = gpuring_consumer_ring(reader->consumer, &ring);

    if (result < 0)
        return result;
    reader->lender = lender_new(ring, old->context, FALSE);
    lender_unref(old);
    return learn_holds(reader);
}

static void tell_of_ending(struct reader *reader, gboolean failed)
{
    struct gpuring_member_info info = {.struct_size = sizeof info};
    struct ending ending = {.failed = failed, .goes_on = reader->keep_waiting};

    /* A worker's counts are its whole group's. */
    if (reader->role != GPURING_WORKER)
        gpuring_consumer_info(reader->consumer, &info);
    gst_pad_push_event(GST_BASE_SRC_PAD(reader->element),
                       progress_ending_event(&reader->progress,
                                             info.skipped + info.lost + info.source_dropped,
                                             ending));
}

int reader_acquire(struct reader *reader, struct gpuring_frame **frame, struct arrival *arrival)
{
    for (*arrival = (struct arrival){0};; arrival->new_stream = TRUE) {
        int result = reader->consumer ? 0 : join(reader);

        if (result < 0)
            return result;
        result = gpuring_acquire(reader->consumer, GPURING_NO_STREAM, 0, frame);
        arrival->waited = result == -ETIMEDOUT;
        if (arrival->waited)
            result = gpuring_acquire(reader->consumer, GPURING_NO_STREAM, GPURING_FOREVER, frame);

        gboolean ended = result == -EPIPE || result == -EOWNERDEAD;
        if (result == 0)
            progress_add(&reader->progress, *frame);
        if (ended)
            tell_of_ending(reader, result == -EOWNERDEAD);
        if (result == -ESTALE) {
            if ((result = follow(reader)) < 0)
                return result;
        } else if (!ended || !reader->keep_waiting) {
            return result;
        }
    }
}

void reader_interrupt(struct reader *reader, int on)
{
    GST_OBJECT_LOCK(reader->element);
    g_atomic_int_set(&reader->interrupted, on);
    if (reader->consumer)
        gpuring_consumer_interrupt(reader->consumer, on);
    GST_OBJECT_UNLOCK(reader->element);
}
