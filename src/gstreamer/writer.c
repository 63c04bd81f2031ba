#include "writer.h"

#include <errno.h>
#include <gst/base/gstbasesink.h>

/* Upstream waits this long for a slot. It then gets another buffer, and the sink does the waiting,
 * since only the sink can pause and flush. */
#define LENDING_TIMEOUT (20 * GST_MSECOND)

/* Takes the producer, and the lender if that is another. */
static void change_member(struct writer *writer, struct gpuring_producer *producer,
                          struct lender *lender)
{
    g_mutex_lock(&writer->lock);
    struct lender *old_lender = writer->lender;
    if (old_lender)
        lender_cancel_set_aside(old_lender);
    writer->lender = lender;

    GST_OBJECT_LOCK(writer->element);
    struct gpuring_producer *old_producer = writer->producer;
    writer->producer = producer;
    if (producer)
        gpuring_producer_interrupt(producer, writer->interrupted);
    GST_OBJECT_UNLOCK(writer->element);
    g_mutex_unlock(&writer->lock);

    gpuring_producer_free(old_producer);
    if (old_lender != lender)
        lender_unref(old_lender);
    writer->consumers_joined = FALSE;
}

static int create_ring(struct writer *writer, uint64_t frame_size, uint32_t flags,
                       GstCudaContext *context, struct lender **lender)
{
    struct gpuring_options options = {
        .struct_size = sizeof options,
        .flags = flags | GPURING_GROW | (writer->replace ? GPURING_REPLACE : 0),
        .interrupt = &writer->interrupted,
        .slot_size = MAX(writer->slot_size, frame_size),
        .slots = writer->slots,
        .stages = writer->stages,
        .metadata_size = writer->metadata_size,
        .gpu = writer->gpu,
        .unix_group = writer->unix_group,
    };
    struct gpuring *ring;

    if (writer->memory == MEMORY_AUTO)
        options.flags |= GPURING_AUTO_MEMORY;
    else
        options.memory = writer->memory;
    gpu_push(context);
    int result = gpuring_create(writer->name, &options, &ring);
    gpu_pop(context);
    if (result < 0)
        return result;
    *lender = lender_new(ring, context, TRUE);
    if (writer->memory == MEMORY_AUTO && (*lender)->memory.kind == GPURING_MEMORY_HOST &&
        lender_status(*lender).origin == GPURING_CREATED)
        GST_ELEMENT_WARNING(writer->element, RESOURCE, NOT_FOUND,
                            ("Using host memory: %s", gpuring_error()), (NULL));
    return 0;
}

/* drop=true says already what a full ring is to lose. */
static gboolean is_live(const struct writer *writer)
{
    g_autoptr(GstQuery) query = gst_query_new_latency();
    gboolean live = writer->live == TRUE;

    if (writer->live == LIVE_AUTO && !writer->drop &&
        gst_pad_peer_query(GST_BASE_SINK_PAD(writer->element), query))
        gst_query_parse_latency(query, &live, NULL, NULL);
    return live;
}

/* Beyond its one hold for copies, it asks only for those that the ring has to spare. */
static int new_producer(const struct writer *writer, struct lender *lender,
                        struct gpuring_producer **producer)
{
    struct gpuring_producer_options options = {
        .struct_size = sizeof options, .flags = is_live(writer) ? GPURING_PRODUCER_LIVE : 0};
    guint wanted = lender->context ? lender_holds_to_ask(lender, GPURING_PRODUCER) : 1;

    lender->holds = options.max_holds = MIN(wanted, 1 + lender_status(lender).spare_holds);
    int result = gpuring_producer_new(lender->ring, &options, producer);
    if (result != -ENOSPC)
        return result;
    lender->holds = options.max_holds = 1; /* another member has taken them */
    return gpuring_producer_new(lender->ring, &options, producer);
}

static int join(struct writer *writer, uint64_t frame_size, GstCudaContext *context)
{
    struct lender *lender = writer->lender;
    gboolean fits = lender && frame_size <= lender->memory.max_slot_size;
    struct gpuring_producer *producer;
    int result = 0;

    if (fits && writer->producer)
        return 0;
    /* A ring with fixed slots that are too small is incompatible, as at the first frame. */
    gboolean has_name = lender && !lender_status(lender).replaced;
    if (!fits || !has_name)
        result = create_ring(writer, frame_size, has_name ? GPURING_INHERIT : 0, context, &lender);
    if (result < 0)
        return result;
    result = new_producer(writer, lender, &producer);
    /* The old producer leaves last, so its readers see a replacement and not an end. */
    if (result == 0)
        change_member(writer, producer, lender);
    else if (lender != writer->lender)
        lender_unref(lender);
    return result;
}

int writer_join(struct writer *writer, uint64_t frame_size, GstCudaContext *context)
{
    int result = join(writer, frame_size, context);

    if (result == 0 && !writer->consumers_joined) {
        g_mutex_lock(&writer->lock);
        result = gpuring_producer_wait_consumers(writer->producer, writer->wait_consumers,
                                                 GPURING_FOREVER);
        g_mutex_unlock(&writer->lock);
    }
    writer->consumers_joined |= result == 0;
    return result;
}

static int reserve(struct writer *writer, uint64_t size, int64_t timeout_ns,
                   struct gpuring_frame **frame)
{
    int result;

    do
        result = gpuring_reserve_size(writer->producer, size, writer->drop ? 0 : timeout_ns, frame);
    while (result == 0 && lender_set_aside(writer->lender, *frame));
    return result;
}

int writer_reserve(struct writer *writer, uint64_t size, struct gpuring_frame **frame)
{
    g_mutex_lock(&writer->lock);
    int result = reserve(writer, size, GPURING_FOREVER, frame);
    g_mutex_unlock(&writer->lock);
    return result;
}

GstBuffer *writer_lend(struct writer *writer, const GstVideoInfo *info, GstCudaStream *stream)
{
    struct gpuring_frame *frame;
    GstBuffer *buffer = NULL;

    /* The sink keeps the lock only while the ring has no slot for anyone. */
    if (!g_mutex_trylock(&writer->lock))
        return NULL;
    struct lender *lender = writer->lender;
    if (writer->producer && lender->context && lender_has_room(lender) &&
        reserve(writer, info->size, LENDING_TIMEOUT, &frame) == 0)
        buffer = lender_lend(lender, frame, info, stream);
    g_mutex_unlock(&writer->lock);
    return buffer;
}

void writer_interrupt(struct writer *writer, int on)
{
    GST_OBJECT_LOCK(writer->element);
    g_atomic_int_set(&writer->interrupted, on);
    if (writer->producer)
        gpuring_producer_interrupt(writer->producer, on);
    GST_OBJECT_UNLOCK(writer->element);
}

void writer_fail(struct writer *writer)
{
    g_atomic_int_set(&writer->failed, TRUE); /* partner: end_stream() */
}

static void end_stream(struct writer *writer, struct lender *lender)
{
    if (g_atomic_int_compare_and_exchange(&writer->failed, TRUE, FALSE))
        gpuring_producer_fail(writer->producer);
    change_member(writer, NULL, lender);
}

void writer_end(struct writer *writer)
{
    end_stream(writer, writer->lender);
}

void writer_leave(struct writer *writer)
{
    end_stream(writer, NULL);
}
