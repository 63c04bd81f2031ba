#include "upstream.h"

#include <dlfcn.h>

GstCudaContext *test_context(void)
{
    static GstCudaContext *context;

    if (!context) {
        g_assert_true(gst_cuda_load_library());
        gst_cuda_memory_init_once();
        context = gst_cuda_context_new(0);
    }
    g_assert_nonnull(context);
    return context;
}

void give_context(GstElement *element)
{
    GstContext *context = gst_context_new_cuda_context(test_context());

    gst_element_set_context(element, context);
    gst_context_unref(context);
}

struct upstream upstream_start(const char *sink)
{
    struct upstream upstream = {.sink = gst_object_ref_sink(gst_parse_launch(sink, NULL)),
                                .pad = gst_object_ref_sink(gst_pad_new("src", GST_PAD_SRC))};

    g_object_set(upstream.sink, "async", FALSE, "sync", FALSE, "enable-last-sample", FALSE, NULL);
    give_context(upstream.sink);
    g_assert_true(gst_pad_link(upstream.pad, upstream.sink->sinkpads->data) == GST_PAD_LINK_OK);
    gst_pad_set_active(upstream.pad, TRUE);
    g_assert_true(gst_element_set_state(upstream.sink, GST_STATE_PLAYING));
    gst_pad_push_event(upstream.pad, gst_event_new_stream_start("test"));
    return upstream;
}

static void drop_pool(struct upstream *upstream)
{
    if (upstream->pool)
        gst_buffer_pool_set_active(upstream->pool, FALSE);
    gst_clear_object(&upstream->pool);
}

void upstream_negotiate(struct upstream *upstream, int width, int height)
{
    g_autofree char *text =
        g_strdup_printf(CUDA_CAPS ",format=NV12,width=%d,height=%d,framerate=60/1", width, height);
    g_autoptr(GstCaps) caps = gst_caps_from_string(text);
    g_autoptr(GstQuery) query = gst_query_new_allocation(caps, TRUE);
    GstSegment segment;

    gst_segment_init(&segment, GST_FORMAT_TIME);
    g_assert_true(gst_pad_push_event(upstream->pad, gst_event_new_caps(caps)));
    gst_pad_push_event(upstream->pad, gst_event_new_segment(&segment));
    g_assert_true(gst_pad_peer_query(upstream->pad, query));
    drop_pool(upstream);
    gst_query_parse_nth_allocation_pool(query, 0, &upstream->pool, NULL, NULL, NULL);
    g_assert_true(GST_IS_CUDA_BUFFER_POOL(upstream->pool));
    g_assert_true(gst_buffer_pool_set_active(upstream->pool, TRUE));
}

void *driver_function(const char *name)
{
    return dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
}

void fill_buffer(GstBuffer *buffer, uint8_t value)
{
    static __typeof__(cuMemsetD8Async) *set;
    GstMapInfo map;

    if (!set)
        set = driver_function("cuMemsetD8Async");
    g_assert_true(gst_buffer_map(buffer, &map, GST_MAP_WRITE | GST_MAP_CUDA));
    GstCudaMemory *memory = GST_CUDA_MEMORY_CAST(map.memory);
    CUstream stream = gst_cuda_stream_get_handle(gst_cuda_memory_get_stream(memory));
    gst_cuda_context_push(memory->context);
    g_assert_cmpint(set((uintptr_t)map.data, value, map.size, stream), ==, CUDA_SUCCESS);
    gst_cuda_context_pop(NULL);
    gst_buffer_unmap(buffer, &map);
}

GstBuffer *upstream_buffer(struct upstream *upstream, uint8_t value)
{
    GstBuffer *buffer;

    g_assert_true(gst_buffer_pool_acquire_buffer(upstream->pool, &buffer, NULL) == GST_FLOW_OK);
    fill_buffer(buffer, value);
    return buffer;
}

void upstream_push(struct upstream *upstream, GstBuffer *buffer)
{
    g_assert_cmpint(gst_pad_push(upstream->pad, buffer), ==, GST_FLOW_OK);
}

void upstream_stop(struct upstream *upstream)
{
    gst_element_set_state(upstream->sink, GST_STATE_NULL);
    drop_pool(upstream);
    gst_pad_set_active(upstream->pad, FALSE);
    gst_clear_object(&upstream->pad);
    gst_clear_object(&upstream->sink);
}
