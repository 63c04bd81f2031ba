#include "pipeline.h"

#include <string.h>

GstElement *play(const char *description)
{
    GError *error = NULL;
    GstElement *pipeline = gst_parse_launch(description, &error);

    ck_assert_msg(!error, "%s: %s", description, error ? error->message : "");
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

struct gpuring *create_ring(uint64_t slot_size, uint32_t slots)
{
    struct gpuring_options options = {.struct_size = sizeof options,
                                      .flags = GPURING_REPLACE,
                                      .slot_size = slot_size,
                                      .slots = slots,
                                      .memory = GPURING_MEMORY_HOST};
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

struct gpuring_status status_of(struct gpuring *ring)
{
    struct gpuring_status status = {.struct_size = sizeof status};

    OK(gpuring_get_status(ring, &status));
    return status;
}
