#include "lender.h"

#include <errno.h>

enum { FEWEST_SLOTS_TO_LEND = 4, MOST_HOLDS = 16, MOST_SPARE_SLOTS = 8 };

struct loan {
    struct lender *lender;

    /* Kept between loans, since it carries textures and pinned memory that are slow to make. */
    GstMemory *memory;
    GstVideoInfo info;
    GstCudaStream *stream;
    uint32_t generation;

    /* These change under the lock. */
    enum { UNUSED, LENT, PUBLISHED } state;
    struct gpuring_frame *frame; /* to give back when the memory dies, or NULL */
};

static GQuark loan_quark(void)
{
    return g_quark_from_static_string("gpuring-loan");
}

struct lender *lender_new(struct gpuring *ring, GstCudaContext *context, gboolean writes)
{
    struct lender *lender = g_atomic_rc_box_new0(struct lender);

    *lender = (struct lender){ring, {.struct_size = sizeof lender->memory}, .writes = writes};
    gpuring_describe_memory(ring, &lender->memory);
    lender->context = gpu_is_bound(context, &lender->memory) ? context : NULL;
    lender->kept_context = context ? gst_object_ref(context) : NULL;
    lender->loans = g_new0(struct loan, lender->memory.slots);
    for (uint32_t slot = 0; slot < lender->memory.slots; slot++)
        lender->loans[slot].lender = lender;
    g_mutex_init(&lender->lock);
    return lender;
}

static void free_memory(struct loan *loan)
{
    if (loan->memory)
        GST_MINI_OBJECT(loan->memory)->dispose = NULL;
    g_clear_pointer(&loan->memory, gst_memory_unref);
}

static void clear_lender(void *data)
{
    struct lender *lender = data;

    for (uint32_t slot = 0; slot < lender->memory.slots; slot++)
        free_memory(&lender->loans[slot]);
    g_free(lender->loans);
    gpuring_close(lender->ring);
    gst_clear_object(&lender->kept_context);
    g_mutex_clear(&lender->lock);
}

void lender_unref(struct lender *lender)
{
    if (lender)
        g_atomic_rc_box_release_full(lender, clear_lender);
}

struct gpuring_status lender_status(const struct lender *lender)
{
    struct gpuring_status status = {.struct_size = sizeof status};

    gpuring_get_status(lender->ring, &status);
    return status;
}

guint lender_holds_to_ask(const struct lender *lender, enum gpuring_role role)
{
    guint slots = lender->memory.slots;

    if (role == GPURING_LOSSLESS || role == GPURING_WORKER)
        return MOST_HOLDS;
    return slots < FEWEST_SLOTS_TO_LEND ? 1 : CLAMP(slots / 5, 2, MOST_HOLDS);
}

/* Every lender counts the others' holds too, so together they cannot take the spare slots. */
gboolean lender_has_room(struct lender *lender)
{
    guint lent = g_atomic_int_get(&lender->lent);
    guint spare = MIN(lender->memory.slots / 2, MOST_SPARE_SLOTS);

    return lent + 1 < lender->holds &&
           lender_status(lender).held_slots + spare <= lender->memory.slots;
}

/* Elements may read a buffer on their output's stream, and drop it without waiting, so the slot
 * waits for every stream. The driver refuses that while a graph is being captured. */
static void give_back(const struct loan *loan, struct gpuring_frame *frame)
{
    int (*give)(struct gpuring_frame *, gpuring_stream) =
        loan->lender->writes ? gpuring_cancel : gpuring_release;

    if (frame && give(frame, loan->stream ? GPURING_ALL_STREAMS : GPURING_NO_STREAM) == -EINVAL)
        give(frame, gpu_stream_handle(loan->stream));
}

/* Runs on whichever thread drops the last reference, and keeps the memory for the next loan. */
static gboolean end_loan(GstMiniObject *memory)
{
    struct loan *loan = gst_mini_object_get_qdata(memory, loan_quark());
    struct lender *lender = loan->lender;

    gst_mini_object_ref(memory);
    if (loan->stream)
        gpu_forget_content(loan->memory);
    g_mutex_lock(&lender->lock);
    struct gpuring_frame *frame = g_steal_pointer(&loan->frame);
    if (loan->state == PUBLISHED)
        gpuring_release_mapping(lender->ring, loan->generation);
    loan->state = UNUSED;
    g_mutex_unlock(&lender->lock);
    give_back(loan, frame);
    g_atomic_int_add(&lender->lent, -1);
    lender_unref(lender);
    return FALSE;
}

static void wrap_slot(struct loan *loan, const struct gpuring_frame *frame,
                      const GstVideoInfo *info, GstCudaStream *stream)
{
    void *data = frame->data;

    free_memory(loan);
    loan->memory = stream ? gpu_wrap(stream, info, data)
                          : gst_memory_new_wrapped(0, data, info->size, 0, info->size, NULL, NULL);
    loan->info = *info;
    loan->stream = stream;
    loan->generation = frame->generation;
    gst_mini_object_set_qdata(GST_MINI_OBJECT(loan->memory), loan_quark(), loan, NULL);
    GST_MINI_OBJECT(loan->memory)->dispose = end_loan;
}

GstBuffer *lender_lend(struct lender *lender, struct gpuring_frame *frame, const GstVideoInfo *info,
                       GstCudaStream *stream)
{
    struct loan *loan = &lender->loans[frame->slot];
    GstBuffer *buffer = gst_buffer_new();

    g_atomic_rc_box_acquire(lender);
    g_atomic_int_inc(&lender->lent);
    g_mutex_lock(&lender->lock);
    loan->state = LENT;
    loan->frame = frame;
    g_mutex_unlock(&lender->lock);

    if (!loan->memory || loan->generation != frame->generation || loan->stream != stream ||
        !gst_video_info_is_equal(&loan->info, info))
        wrap_slot(loan, frame, info, stream);
    loan->memory->offset = 0;
    loan->memory->size = info->size;
    if (lender->writes)
        GST_MINI_OBJECT_FLAG_UNSET(loan->memory, GST_MEMORY_FLAG_READONLY);
    else
        GST_MINI_OBJECT_FLAG_SET(loan->memory, GST_MEMORY_FLAG_READONLY);
    gst_buffer_append_memory(buffer, loan->memory);
    gst_buffer_add_video_meta_full(buffer, GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_INFO_FORMAT(info),
                                   info->width, info->height, GST_VIDEO_INFO_N_PLANES(info),
                                   loan->info.offset, loan->info.stride);
    return buffer;
}

/* Then nothing changes a published slot until this producer reserves it again. */
static gboolean is_only_writer(struct lender *lender)
{
    struct gpuring_status status = lender_status(lender);

    return status.stages == 0 && status.producers == 1;
}

static gboolean lies_as_lent(const struct loan *loan, GstBuffer *buffer, const GstVideoInfo *info)
{
    const GstVideoMeta *meta = gst_buffer_get_video_meta(buffer);
    const GstVideoInfo *lent = &loan->info;

    for (guint plane = 0; meta && plane < GST_VIDEO_INFO_N_PLANES(lent); plane++)
        if (meta->offset[plane] != lent->offset[plane] ||
            meta->stride[plane] != lent->stride[plane])
            return FALSE;
    return meta && lent->finfo == info->finfo && lent->width == info->width &&
           lent->height == info->height;
}

/* Memory that several buffers share is likely to come again, as from videorate, so it is copied. A
 * buffer with a second reference is not: a decoder keeps one until its push returns. */
struct gpuring_frame *lender_take_back(struct lender *lender, GstBuffer *buffer,
                                       const GstVideoInfo *info, uint64_t size)
{
    GstMemory *memory = gst_buffer_peek_memory(buffer, 0);
    struct loan *loan = gst_mini_object_get_qdata(GST_MINI_OBJECT(memory), loan_quark());
    struct gpuring_frame *frame = NULL;

    if (!loan || loan->lender != lender || GST_MINI_OBJECT_REFCOUNT_VALUE(memory) != 1 ||
        !lies_as_lent(loan, buffer, info) ||
        !(gst_buffer_is_writable(buffer) || is_only_writer(lender)))
        return NULL;
    g_mutex_lock(&lender->lock);
    /* No frame will be held for the buffer, so growth would free the memory under it. */
    if (loan->state == LENT && size <= loan->frame->capacity &&
        gpuring_keep_mapping(loan->frame) == 0) {
        GST_MINI_OBJECT_FLAG_SET(memory, GST_MEMORY_FLAG_READONLY);
        frame = g_steal_pointer(&loan->frame);
        loan->state = PUBLISHED;
    }
    g_mutex_unlock(&lender->lock);
    return frame;
}

gboolean lender_set_aside(struct lender *lender, struct gpuring_frame *frame)
{
    struct loan *loan = &lender->loans[frame->slot];

    g_mutex_lock(&lender->lock);
    gboolean in_use = loan->state == PUBLISHED;
    if (in_use)
        loan->frame = frame;
    g_mutex_unlock(&lender->lock);
    return in_use;
}

void lender_cancel_set_aside(struct lender *lender)
{
    g_mutex_lock(&lender->lock);
    for (uint32_t slot = 0; slot < lender->memory.slots; slot++)
        if (lender->loans[slot].state == PUBLISHED)
            give_back(&lender->loans[slot], g_steal_pointer(&lender->loans[slot].frame));
    g_mutex_unlock(&lender->lock);
}
