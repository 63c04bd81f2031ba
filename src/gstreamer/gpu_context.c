/* Shares one CUDA context between the pipeline and a ring, so that streams can order both. */
#include <gst/cuda/gstcuda.h>

#include "gpu.h"

enum { ANY_GPU = -1 };

gboolean gpu_is_supported(void)
{
    return TRUE;
}

gboolean gpu_find_context(GstElement *element, GstCudaContext **context)
{
    if (!gst_cuda_load_library())
        return FALSE;
    gst_cuda_memory_init_once();
    return gst_cuda_ensure_element_context(element, ANY_GPU, context);
}

void gpu_set_context(GstElement *element, GstContext *offer, GstCudaContext **context)
{
    gst_cuda_handle_set_context(element, offer, ANY_GPU, context);
}

gboolean gpu_answer_query(GstElement *element, GstQuery *query, GstCudaContext *context)
{
    return GST_QUERY_TYPE(query) == GST_QUERY_CONTEXT && context &&
           gst_cuda_handle_context_query(element, query, context);
}

void gpu_push(GstCudaContext *context)
{
    if (context)
        gst_cuda_context_push(context);
}

void gpu_pop(GstCudaContext *context)
{
    if (context)
        gst_cuda_context_pop(NULL);
}

gboolean gpu_is_bound(GstCudaContext *context, const struct gpuring_memory *memory)
{
    guint ordinal;

    if (!context || memory->kind != GPURING_MEMORY_DEVICE)
        return FALSE;
    g_object_get(context, "cuda-device-id", &ordinal, NULL);
    return (gint)ordinal == memory->gpu_ordinal;
}

gpuring_stream gpu_stream_handle(GstCudaStream *stream)
{
    return gst_cuda_stream_get_handle(stream);
}
