/* The elements' pools of CUDA buffers. */
#include <gst/cuda/gstcuda.h>

#include "gpu.h"

/* Decoders take no pool but a GstCudaBufferPool. This one hands out slots while its owner has any
 * to lend, and its parent's buffers otherwise, so upstream may keep as many as it likes. */
typedef struct {
    GstCudaBufferPool parent;

    GWeakRef owner;
    gpu_lend *lend;

    /* From the configuration, which cannot change while the pool is active. */
    GstVideoInfo info;
    GstCudaStream *stream;
} GstGpuringPool;
typedef GstCudaBufferPoolClass GstGpuringPoolClass;

GType gst_gpuring_pool_get_type(void);
G_DEFINE_TYPE(GstGpuringPool, gst_gpuring_pool, GST_TYPE_CUDA_BUFFER_POOL)

#define PARENT_CLASS GST_BUFFER_POOL_CLASS(gst_gpuring_pool_parent_class)

static GQuark slot_mark;

static gboolean is_slot(GstBuffer *buffer)
{
    return gst_mini_object_get_qdata(GST_MINI_OBJECT(buffer), slot_mark) != NULL;
}

static gboolean set_config(GstBufferPool *pool, GstStructure *config)
{
    GstGpuringPool *self = (GstGpuringPool *)pool;
    GstCaps *caps;

    gst_clear_cuda_stream(&self->stream);
    self->stream = gst_buffer_pool_config_get_cuda_stream(config);
    return PARENT_CLASS->set_config(pool, config) &&
           gst_buffer_pool_config_get_params(config, &caps, NULL, NULL, NULL) &&
           gst_video_info_from_caps(&self->info, caps);
}

static GstFlowReturn acquire_buffer(GstBufferPool *pool, GstBuffer **buffer,
                                    GstBufferPoolAcquireParams *params)
{
    GstGpuringPool *self = (GstGpuringPool *)pool;
    GstElement *owner = g_weak_ref_get(&self->owner);
    gboolean may_lend = owner && self->stream && self->stream->context == self->parent.context &&
                        !GST_BUFFER_POOL_IS_FLUSHING(pool);

    *buffer = may_lend ? self->lend(owner, &self->info, self->stream) : NULL;
    gst_clear_object(&owner);
    if (!*buffer)
        return PARENT_CLASS->acquire_buffer(pool, buffer, params);
    gst_mini_object_set_qdata(GST_MINI_OBJECT(*buffer), slot_mark, self, NULL);
    return GST_FLOW_OK;
}

static void reset_buffer(GstBufferPool *pool, GstBuffer *buffer)
{
    if (!is_slot(buffer))
        PARENT_CLASS->reset_buffer(pool, buffer);
}

static void release_buffer(GstBufferPool *pool, GstBuffer *buffer)
{
    if (is_slot(buffer))
        gst_buffer_unref(buffer);
    else
        PARENT_CLASS->release_buffer(pool, buffer);
}

static void finalize(GObject *object)
{
    GstGpuringPool *self = (GstGpuringPool *)object;

    g_weak_ref_clear(&self->owner);
    gst_clear_cuda_stream(&self->stream);
    G_OBJECT_CLASS(gst_gpuring_pool_parent_class)->finalize(object);
}

static void gst_gpuring_pool_init(GstGpuringPool *self)
{
    g_weak_ref_init(&self->owner, NULL);
}

static void gst_gpuring_pool_class_init(GstGpuringPoolClass *class)
{
    GstBufferPoolClass *pool = GST_BUFFER_POOL_CLASS(class);

    slot_mark = g_quark_from_static_string("gpuring-slot");
    G_OBJECT_CLASS(class)->finalize = finalize;
    pool->set_config = set_config;
    pool->acquire_buffer = acquire_buffer;
    pool->reset_buffer = reset_buffer;
    pool->release_buffer = release_buffer;
}

/* Takes the reference to the pool. */
static gboolean add_pool(GstQuery *query, GstBufferPool *pool, GstCudaStream *stream)
{
    GstStructure *config = gst_buffer_pool_get_config(pool);
    GstCaps *caps;
    guint size = 0;

    gst_query_parse_allocation(query, &caps, NULL);
    gst_buffer_pool_config_set_params(config, caps, 0, 0, 0);
    gst_buffer_pool_config_add_option(config, GST_BUFFER_POOL_OPTION_VIDEO_META);
    gst_buffer_pool_config_set_cuda_stream(config, stream);
    gboolean configured = gst_buffer_pool_set_config(pool, config);
    if (configured) {
        /* The pool has worked out the size, with the driver's pitch. */
        config = gst_buffer_pool_get_config(pool);
        gst_buffer_pool_config_get_params(config, NULL, &size, NULL, NULL);
        gst_structure_free(config);
        gst_query_add_allocation_pool(query, pool, size, 0, 0);
    }
    gst_object_unref(pool);
    return configured;
}

gboolean gpu_propose_pool(GstQuery *query, GstCudaContext *context, GstElement *owner,
                          gpu_lend *lend)
{
    GstCudaStream *stream = gst_cuda_stream_new(context);

    if (!stream)
        return FALSE;
    GstGpuringPool *pool = gst_object_ref_sink(g_object_new(gst_gpuring_pool_get_type(), NULL));
    pool->parent.context = gst_object_ref(context);
    pool->lend = lend;
    g_weak_ref_set(&pool->owner, owner);
    gboolean added = add_pool(query, GST_BUFFER_POOL(pool), stream);
    gst_cuda_stream_unref(stream);
    return added;
}

static GstCudaStream *offered_stream(GstQuery *query, GstCudaContext *context)
{
    GstBufferPool *pool = NULL;

    if (gst_query_get_n_allocation_pools(query) > 0)
        gst_query_parse_nth_allocation_pool(query, 0, &pool, NULL, NULL, NULL);
    if (!pool)
        return NULL;
    GstStructure *config = gst_buffer_pool_get_config(pool);
    GstCudaStream *stream = gst_buffer_pool_config_get_cuda_stream(config);
    if (stream && stream->context != context)
        gst_clear_cuda_stream(&stream);
    gst_structure_free(config);
    gst_object_unref(pool);
    return stream;
}

GstCudaStream *gpu_decide_pool(GstQuery *query, GstCudaContext *context)
{
    GstCudaStream *stream = offered_stream(query, context);

    if (!stream)
        stream = gst_cuda_stream_new(context);
    while (gst_query_get_n_allocation_pools(query) > 0)
        gst_query_remove_nth_allocation_pool(query, 0);
    if (stream && !add_pool(query, gst_cuda_buffer_pool_new(context), stream))
        gst_clear_cuda_stream(&stream);
    return stream;
}
