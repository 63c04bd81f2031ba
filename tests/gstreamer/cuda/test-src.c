/* When gpuringsrc gives CUDA buffers, and how it orders their use. */
#include "../pipeline.h"
#include "tests.h"
#include "upstream.h"

#define CUDA_SRC SRC "! " CUDA_CAPS FAKESINK

static GstCudaMemory *cuda_memory(GstBuffer *buffer)
{
    ck_assert(gst_is_cuda_memory(gst_buffer_peek_memory(buffer, 0)));
    return GST_CUDA_MEMORY_CAST(gst_buffer_peek_memory(buffer, 0));
}

/* A converter reads its input on its output's stream, and drops the input at once. */
START_TEST(a_slot_waits_for_every_stream_of_the_pipelines_context)
{
    GstCudaStream *stream = gst_cuda_stream_new(test_context());

    /* The producer gets another context, so that its uploads cannot queue behind the gate. */
    gst_cuda_context_pop(NULL);
    struct writing writing = start_writing(CUDA_SRC);
    gst_cuda_context_push(test_context());
    collect(writing.pipeline);
    publish_nv12(writing.producer, 0);
    gst_buffer_unref(next_buffer(writing.pipeline));
    WAIT_UNTIL(slots_in_state(writing.ring, GPURING_SLOT_HELD) == 0);

    close_gate(stream);
    for (int n = 0; n < 8; n++) {
        publish_nv12(writing.producer, n);
        g_autoptr(GstBuffer) buffer = next_buffer(writing.pipeline);
        ck_assert_ptr_eq(cuda_memory(buffer)->context, test_context());
        /* Slots that only wait for the GPU are no reason to copy. */
        ck_assert(GST_MEMORY_IS_READONLY(cuda_memory(buffer)));
    }
    g_usleep(20000);
    ck_assert_int_eq(slots_in_state(writing.ring, GPURING_SLOT_HELD), 8);
    open_gate();
    WAIT_UNTIL(slots_in_state(writing.ring, GPURING_SLOT_HELD) == 0);
    gst_cuda_stream_unref(stream);
    stop_writing(&writing);
}
END_TEST

/* Textures need aligned planes, and GStreamer's kernels one pitch for them all. */
START_TEST(layouts_that_cuda_elements_cannot_read_are_copied)
{
    static const struct {
        enum gpuring_format format;
        uint32_t width, height;
    } images[] = {{GPURING_NV12, 50, 32}, {GPURING_NV12, 33, 17}, {GPURING_YUV420P, 64, 32}};
    struct writing writing = start_writing(CUDA_SRC);
    uint8_t sent[4096];

    for (size_t i = 0; i < sizeof sent; i++)
        sent[i] = i % 251;
    collect(writing.pipeline);
    for (size_t n = 0; n < G_N_ELEMENTS(images); n++) {
        struct gpuring_frame *frame;
        GstVideoFrame got;

        OK(gpuring_reserve(writing.producer, PATIENCE, &frame));
        OK(gpuring_desc_image(&frame->desc, images[n].format, images[n].width, images[n].height,
                              0));
        struct gpuring_image image = frame->desc.image;
        OK(gpuring_copy_in(frame, sent, sizeof sent, NULL, GPURING_NO_STREAM));
        OK(gpuring_publish(frame, GPURING_NO_STREAM));

        g_autoptr(GstBuffer) buffer = next_buffer(writing.pipeline);
        ck_assert(!GST_MEMORY_IS_READONLY(cuda_memory(buffer)));
        ck_assert(gst_video_frame_map(&got, &cuda_memory(buffer)->info, buffer, GST_MAP_READ));
        for (uint32_t plane = 0; plane < image.planes; plane++)
            for (int y = 0; y < GST_VIDEO_FRAME_COMP_HEIGHT(&got, plane); y++)
                ck_assert_mem_eq((uint8_t *)got.data[plane] + (ptrdiff_t)y * got.info.stride[plane],
                                 sent + image.offset[plane] + y * image.pitch[plane],
                                 image.pitch[plane]);
        gst_video_frame_unmap(&got);
    }
    stop_writing(&writing);
}
END_TEST

START_TEST(a_host_ring_is_uploaded_for_cuda_caps)
{
    struct gpuring_options options = {
        .struct_size = sizeof options, .slot_size = 4096, .memory = GPURING_MEMORY_HOST};
    struct writing writing = {.pipeline = play(CUDA_SRC)};

    collect(writing.pipeline);
    OK(gpuring_create(RING, &options, &writing.ring));
    writing.producer = new_producer(writing.ring, 1);
    for (int n = 0; n < 3; n++) {
        publish_nv12(writing.producer, n);
        g_autoptr(GstBuffer) buffer = next_buffer(writing.pipeline);
        /* An encoder would not map it, and so not upload it. */
        ck_assert(
            !GST_MEMORY_FLAG_IS_SET(cuda_memory(buffer), GST_CUDA_MEMORY_TRANSFER_NEED_UPLOAD));
        expect_nv12(buffer, n);
    }
    stop_writing(&writing);
}
END_TEST

START_TEST(only_a_pipeline_that_asks_for_cuda_memory_gets_it)
{
    static const struct {
        const char *description;
        gboolean cuda;
    } pipelines[] = {
        {SRC FAKESINK, FALSE},
        {SRC "! gpuringsink name=out ring=far async=false", TRUE},
        {SRC "! gpuringsink name=out ring=far async=false memory=host", FALSE},
        {SRC "! tee name=t ! gpuringsink ring=far async=false t. " FAKESINK, FALSE},
    };
    struct writing writing = start_writing(pipelines[_i].description);

    collect(writing.pipeline);
    publish_nv12(writing.producer, 4);
    g_autoptr(GstBuffer) buffer = next_buffer(writing.pipeline);
    ck_assert_int_eq(gst_is_cuda_memory(gst_buffer_peek_memory(buffer, 0)), pipelines[_i].cuda);
    expect_nv12(buffer, 4);
    stop_writing(&writing);
}
END_TEST

TCase *cuda_src_tests(void)
{
    TCase *tests = tcase_create("src");

    tcase_add_test(tests, a_slot_waits_for_every_stream_of_the_pipelines_context);
    tcase_add_test(tests, layouts_that_cuda_elements_cannot_read_are_copied);
    tcase_add_test(tests, a_host_ring_is_uploaded_for_cuda_caps);
    tcase_add_loop_test(tests, only_a_pipeline_that_asks_for_cuda_memory_gets_it, 0, 4);
    return tests;
}
