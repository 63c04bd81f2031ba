#include "pipeline.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static void start_gstreamer(void)
{
    g_log_set_always_fatal(G_LOG_LEVEL_WARNING | G_LOG_LEVEL_CRITICAL);
    gst_init(NULL, NULL);
}

int run_cases(const char *name, TCase *const *cases, size_t count)
{
    Suite *suite = suite_create(name);

    for (size_t i = 0; i < count; i++) {
        tcase_set_timeout(cases[i], 120);
        tcase_add_checked_fixture(cases[i], start_gstreamer, NULL);
        suite_add_tcase(suite, cases[i]);
    }
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed != 0;
}

GstElement *play(const char *description)
{
    GError *error = NULL;
    GstElement *pipeline = gst_parse_launch(description, &error);

    ck_assert_msg(!error, "%s: %s", description, error ? error->message : "");
    prepare(pipeline);
    gst_element_set_state(pipeline, GST_STATE_PLAYING);
    return pipeline;
}

void set_state(GstElement *pipeline, GstState state)
{
    ck_assert_int_ne(gst_element_set_state(pipeline, state), GST_STATE_CHANGE_FAILURE);
}

void finish(GstElement *pipeline)
{
    set_state(pipeline, GST_STATE_NULL);
    gst_object_unref(pipeline);
}

/* The text of the first error, or "end of stream". */
static void expect_ending(GstElement *pipeline, const char *words)
{
    GstMessage *message = gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(pipeline), PATIENCE,
                                                     GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
    GError *error = NULL;

    ck_assert_ptr_nonnull(message);
    if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR)
        gst_message_parse_error(message, &error, NULL);
    const char *text = error ? error->message : "end of stream";
    ck_assert_msg(strstr(text, words), "expected \"%s\" in \"%s\"", words, text);
    g_clear_error(&error);
    gst_message_unref(message);
}

void expect_error(GstElement *pipeline, const char *words)
{
    expect_ending(pipeline, words);
    finish(pipeline);
}

void expect_eos(GstElement *pipeline)
{
    expect_ending(pipeline, "end of stream");
}

void expect_warning(GstElement *pipeline, const char *words)
{
    g_autoptr(GstMessage) message =
        gst_bus_pop_filtered(GST_ELEMENT_BUS(pipeline), GST_MESSAGE_WARNING);
    g_autoptr(GError) warning = NULL;

    ck_assert_ptr_nonnull(message);
    gst_message_parse_warning(message, &warning, NULL);
    ck_assert_ptr_nonnull(strstr(warning->message, words));
}

void push(GstElement *pipeline, const char *caps, GstBuffer *buffer)
{
    GstElement *in = gst_bin_get_by_name(GST_BIN(pipeline), "in");
    GstFlowReturn flow;

    if (caps)
        gst_util_set_object_arg(G_OBJECT(in), "caps", caps);
    if (buffer)
        g_signal_emit_by_name(in, "push-buffer", buffer, &flow);
    else
        g_signal_emit_by_name(in, "end-of-stream", &flow);
    ck_assert_int_eq(flow, GST_FLOW_OK);
    gst_clear_buffer(&buffer);
    gst_object_unref(in);
}

GstSample *pull(GstElement *pipeline)
{
    GstElement *out = gst_bin_get_by_name(GST_BIN(pipeline), "out");
    GstSample *sample;

    g_signal_emit_by_name(out, "try-pull-sample", (GstClockTime)PATIENCE, &sample);
    ck_assert_ptr_nonnull(sample);
    gst_object_unref(out);
    return sample;
}

static GstPadProbeReturn keep_buffer(GstPad *pad G_GNUC_UNUSED, GstPadProbeInfo *info, void *queue)
{
    g_async_queue_push(queue, info->data);
    return GST_PAD_PROBE_HANDLED;
}

void collect(GstElement *pipeline)
{
    g_autoptr(GstElement) out = gst_bin_get_by_name(GST_BIN(pipeline), "out");
    GAsyncQueue *queue = g_async_queue_new_full((GDestroyNotify)gst_mini_object_unref);

    g_object_set_data(G_OBJECT(pipeline), "buffers", queue);
    gst_pad_add_probe(out->sinkpads->data, GST_PAD_PROBE_TYPE_BUFFER, keep_buffer, queue,
                      (GDestroyNotify)g_async_queue_unref);
}

GstBuffer *next_buffer(GstElement *pipeline)
{
    GstBuffer *buffer = g_async_queue_timeout_pop(g_object_get_data(G_OBJECT(pipeline), "buffers"),
                                                  PATIENCE / GST_USECOND);

    ck_assert_ptr_nonnull(buffer);
    return buffer;
}

struct gpuring *create_ring(uint64_t slot_size, uint32_t slots)
{
    struct gpuring_options options = {.struct_size = sizeof options,
                                      .flags = GPURING_REPLACE,
                                      .slot_size = slot_size,
                                      .slots = slots,
                                      .memory = ring_memory};
    struct gpuring *ring;

    OK(gpuring_create(RING, &options, &ring));
    return ring;
}

struct gpuring_producer *new_producer(struct gpuring *ring, uint32_t consumers)
{
    struct gpuring_producer *producer;

    OK(gpuring_producer_new(ring, NULL, &producer));
    OK(gpuring_producer_wait_consumers(producer, consumers, PATIENCE));
    return producer;
}

struct gpuring_consumer *new_consumer(struct gpuring *ring)
{
    struct gpuring_consumer *consumer;

    OK(gpuring_consumer_new(ring, NULL, &consumer));
    return consumer;
}

struct gpuring_frame *acquire(struct gpuring_consumer *consumer)
{
    struct gpuring_frame *frame;

    OK(gpuring_acquire(consumer, NULL, PATIENCE, &frame));
    return frame;
}

void expect_end(struct gpuring_consumer *consumer, int ending)
{
    struct gpuring_frame *frame;

    ck_assert_int_eq(gpuring_acquire(consumer, NULL, PATIENCE, &frame), ending);
}

/* A waiter locks a byte of the rings' directory. */
static gboolean is_locked(int directory)
{
    struct flock lock = {.l_type = F_WRLCK};

    return fcntl(directory, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

void wait_for_waiter(void)
{
    int directory = open(g_getenv("GPURING_DIR"), O_RDONLY);

    WAIT_UNTIL(is_locked(directory));
    close(directory);
}

void grow_ring(uint64_t slot_size)
{
    struct gpuring *ring = create_ring(slot_size, 0);

    ck_assert_int_eq(status_of(ring).origin, GPURING_JOINED);
    gpuring_close(ring);
}

struct gpuring_frame *reserve_gray(struct gpuring_producer *producer, uint32_t size, uint8_t value)
{
    struct gpuring_frame *frame;

    OK(gpuring_reserve(producer, PATIENCE, &frame));
    OK(gpuring_desc_image(&frame->desc, GPURING_GRAY8, size, size, 0));
    frame->desc.image.rate_num = 25;
    frame->desc.image.rate_den = 1;
    memset(frame->data, value, (size_t)size * size);
    return frame;
}

void publish_gray(struct gpuring_producer *producer, uint8_t value, int64_t time_ns)
{
    struct gpuring_frame *frame = reserve_gray(producer, 8, value);

    frame->source_time_ns = time_ns;
    OK(gpuring_publish(frame, NULL));
}

void publish_nv12(struct gpuring_producer *producer, uint8_t value)
{
    uint8_t pixels[NV12_SIZE];
    struct gpuring_frame *frame;

    memset(pixels, value, sizeof pixels);
    OK(gpuring_reserve(producer, PATIENCE, &frame));
    OK(gpuring_desc_image(&frame->desc, GPURING_NV12, NV12_WIDTH, NV12_HEIGHT, 0));
    OK(gpuring_copy_in(frame, pixels, sizeof pixels, NULL, GPURING_NO_STREAM));
    OK(gpuring_publish(frame, GPURING_NO_STREAM));
}

void expect_nv12(GstBuffer *buffer, uint8_t value)
{
    GstVideoFrame frame;
    GstVideoInfo info;
    int wrong = 0;

    gst_video_info_set_format(&info, GST_VIDEO_FORMAT_NV12, NV12_WIDTH, NV12_HEIGHT);
    ck_assert(gst_video_frame_map(&frame, &info, buffer, GST_MAP_READ));
    for (int plane = 0; plane < 2; plane++)
        for (int y = 0; y < NV12_HEIGHT >> plane; y++)
            for (int x = 0; x < NV12_WIDTH; x++)
                wrong += ((uint8_t *)frame.data[plane])[y * frame.info.stride[plane] + x] != value;
    ck_assert_msg(!wrong, "%d bytes are not %u", wrong, value);
    gst_video_frame_unmap(&frame);
}

struct gpuring_status status_of(struct gpuring *ring)
{
    struct gpuring_status status = {.struct_size = sizeof status};

    OK(gpuring_get_status(ring, &status));
    return status;
}

struct gpuring_memory memory_of(struct gpuring *ring)
{
    struct gpuring_memory memory = {.struct_size = sizeof memory};

    OK(gpuring_describe_memory(ring, &memory));
    return memory;
}

int slots_in_state(struct gpuring *ring, enum gpuring_slot_state state)
{
    struct gpuring_slot_info info = {.struct_size = sizeof info};
    int count = 0;

    for (uint32_t slot = 0; gpuring_get_slot(ring, slot, &info) == 0; slot++)
        count += info.state == state;
    return count;
}

int count_entries(const char *path)
{
    GDir *directory = g_dir_open(path, 0, NULL);
    int count = 0;

    while (g_dir_read_name(directory))
        count++;
    g_dir_close(directory);
    return count;
}

struct writing start_writing(const char *description)
{
    struct writing writing = {.pipeline = play(description), .ring = create_ring(0, 10)};

    writing.producer = new_producer(writing.ring, 1);
    return writing;
}

void stop_writing(struct writing *writing)
{
    if (writing->pipeline)
        finish(writing->pipeline);
    gpuring_producer_free(writing->producer);
    gpuring_close(writing->ring);
}
