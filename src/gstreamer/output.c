#include "output.h"

#include <gst/base/gstbasesrc.h>
#include <string.h>

GST_DEBUG_CATEGORY(output_debug);
#define GST_CAT_DEFAULT output_debug

static void drop_stream(struct output *output)
{
    if (output->stream)
        gst_mini_object_unref((GstMiniObject *)g_steal_pointer(&output->stream));
}

void output_clear(struct output *output)
{
    drop_stream(output);
    *output = (struct output){0};
}

gboolean output_decide_allocation(struct output *output, GstQuery *query, GstCudaContext *context)
{
    output->any_strides = gst_query_find_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL);
    drop_stream(output);
    while (gst_query_get_n_allocation_params(query) > 0)
        gst_query_remove_nth_allocation_param(query, 0);
    if (output->video.on_gpu) {
        output->stream = gpu_decide_pool(query, context);
        return output->stream != NULL;
    }
    /* Plain buffers with the default strides, which every element understands. */
    while (gst_query_get_n_allocation_pools(query) > 0)
        gst_query_remove_nth_allocation_pool(query, 0);
    if (output->video.info.size > 0)
        gst_query_add_allocation_pool(query, NULL, output->video.info.size, 0, 0);
    return TRUE;
}

static gboolean can_read_slot(const struct output *output, const struct reader *reader,
                              const GstVideoInfo *info)
{
    if (output->stream)
        return reader->lender->context && gpu_can_read(output->stream, info);
    if (!reader->zero_copy || reader->lender->memory.kind != GPURING_MEMORY_HOST)
        return FALSE;
    return gst_video_info_is_equal(info, &output->video.info) ||
           (output->any_strides && !output->video.bayer);
}

GstBuffer *output_lend(const struct output *output, const struct reader *reader,
                       struct gpuring_frame *frame)
{
    GstVideoInfo info = output->video.info;

    if (!video_lay_out(&info, &frame->desc.image) || info.size > frame->capacity ||
        !can_read_slot(output, reader, &info) || !lender_has_room(reader->lender))
        return NULL;
    GST_LOG_OBJECT(reader->element, "giving slot %u in place", frame->slot);
    return lender_lend(reader->lender, frame, &info, output->stream);
}

/* These two give NULL, or the error's text. */
static const char *copy_on_gpu(const struct lender *lender, const struct gpuring_frame *frame,
                               const struct gpuring_image *layout, GstBuffer *buffer,
                               gpuring_stream *stream)
{
    GstMapInfo map;

    if (!gpu_map(buffer, lender->context, GST_MAP_WRITE, &map, stream))
        return "A buffer cannot be mapped.";
    /* The buffer's last reader may have used any stream. */
    int result = gpuring_stream_order(lender->ring, GPURING_ALL_STREAMS, *stream);
    if (result == 0)
        result = gpuring_copy_out(frame, map.data, map.size, layout, *stream);
    gst_memory_unmap(map.memory, &map);
    return result < 0 ? gpuring_error() : NULL;
}

static const char *copy_to_host(const struct video *video, const struct gpuring_frame *frame,
                                const struct gpuring_image *layout, GstBuffer *buffer)
{
    GstMapInfo map;

    /* CUDA memory is written through a copy on the host, which may still be uploading. */
    gpu_wait(buffer);
    if (!gst_buffer_map(buffer, &map, GST_MAP_WRITE))
        return "A buffer cannot be mapped.";
    /* Row padding must not carry old heap contents into files. */
    if ((int64_t)map.size != gpuring_desc_size(&video->packed))
        memset(map.data, 0, map.size);
    int result = gpuring_copy_out(frame, map.data, map.size, layout, GPURING_NO_STREAM);
    gst_buffer_unmap(buffer, &map);
    if (result < 0)
        return gpuring_error();
    return gpu_upload(buffer) ? NULL : "A buffer cannot be uploaded.";
}

GstFlowReturn output_copy(const struct output *output, const struct reader *reader,
                          const struct gpuring_frame *frame, GstBuffer **buffer,
                          gpuring_stream *stream)
{
    GstBaseSrc *src = GST_BASE_SRC(reader->element);
    GstBuffer *copy;
    GstFlowReturn flow = GST_BASE_SRC_GET_CLASS(src)->alloc(src, 0, output->video.info.size, &copy);

    if (flow != GST_FLOW_OK)
        return flow;
    GST_LOG_OBJECT(src, "copying from slot %u", frame->slot);
    struct gpuring_image layout = video_buffer_layout(&output->video, copy);
    const char *error = output->stream && reader->lender->context
                            ? copy_on_gpu(reader->lender, frame, &layout, copy, stream)
                            : copy_to_host(&output->video, frame, &layout, copy);
    if (error) {
        GST_ELEMENT_ERROR(src, RESOURCE, READ, ("%s", error), (NULL));
        gst_buffer_unref(copy);
        return GST_FLOW_ERROR;
    }
    *buffer = copy;
    return GST_FLOW_OK;
}
