/* For a GStreamer with no CUDA library. With no context, the elements use only system memory. */
#include "gpu.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

/* NOLINTBEGIN(misc-unused-parameters, readability-non-const-parameter) */
gboolean gpu_is_supported(void)
{
    return FALSE;
}

gboolean gpu_find_context(GstElement *element, GstCudaContext **context)
{
    return FALSE;
}

void gpu_set_context(GstElement *element, GstContext *offer, GstCudaContext **context)
{
}

gboolean gpu_answer_query(GstElement *element, GstQuery *query, GstCudaContext *context)
{
    return FALSE;
}

void gpu_push(GstCudaContext *context)
{
}

void gpu_pop(GstCudaContext *context)
{
}

gboolean gpu_is_bound(GstCudaContext *context, const struct gpuring_memory *memory)
{
    return FALSE;
}

gpuring_stream gpu_stream_handle(GstCudaStream *stream)
{
    return GPURING_NO_STREAM;
}

gboolean gpu_can_write(const GstVideoInfo *info)
{
    return FALSE;
}

gboolean gpu_can_read(GstCudaStream *stream, const GstVideoInfo *info)
{
    return FALSE;
}

GstMemory *gpu_wrap(GstCudaStream *stream, const GstVideoInfo *info, void *data)
{
    return NULL;
}

void gpu_forget_content(GstMemory *memory)
{
}

gboolean gpu_map(GstBuffer *buffer, GstCudaContext *context, GstMapFlags flags, GstMapInfo *map,
                 gpuring_stream *stream)
{
    return FALSE;
}

void gpu_wait(GstBuffer *buffer)
{
}

gboolean gpu_upload(GstBuffer *buffer)
{
    return TRUE;
}

gboolean gpu_propose_pool(GstQuery *query, GstCudaContext *context, GstElement *owner,
                          gpu_lend *lend)
{
    return FALSE;
}

GstCudaStream *gpu_decide_pool(GstQuery *query, GstCudaContext *context)
{
    return NULL;
}
/* NOLINTEND(misc-unused-parameters, readability-non-const-parameter) */
