/* Pipelines and ring members for the tests. Every helper fails the test if it cannot do its job. */
#ifndef PIPELINE_H
#define PIPELINE_H

#include <check.h>
#include <gpuring.h>
#include <gst/video/video.h>

#define PATIENCE (30 * GST_SECOND)
#define RING "test"
#define SINK "gpuringsink name=sink ring=" RING " memory=host "
#define SRC "gpuringsrc name=src ring=" RING " "
#define APPSINK "! appsink name=out sync=false "

#define OK(call) ck_assert_msg((call) >= 0, "%s: %s", #call, gpuring_error())

TCase *sink_tests(void);
TCase *src_tests(void);
TCase *state_tests(void);

GstElement *play(const char *description);
void set_state(GstElement *pipeline, GstState state);
void finish(GstElement *pipeline);
void expect_error(GstElement *pipeline, const char *words);
void expect_eos(GstElement *pipeline);

/* Gives a buffer to the appsrc named "in", or ends its stream if buffer is NULL. */
void push(GstElement *pipeline, const char *caps, GstBuffer *buffer);

/* The next sample of the appsink named "out". */
GstSample *pull(GstElement *pipeline);

/* A host ring named RING, with a producer or a lossless consumer. */
struct gpuring *create_ring(uint64_t slot_size, uint32_t slots);
struct gpuring_producer *new_producer(struct gpuring *ring, uint32_t consumers);
struct gpuring_consumer *new_consumer(struct gpuring *ring);
struct gpuring_frame *acquire(struct gpuring_consumer *consumer);

/* Reserves a gray image at 25 frames a second, whose every pixel is value. */
struct gpuring_frame *reserve_gray(struct gpuring_producer *producer, uint32_t size, uint8_t value);
void publish_gray(struct gpuring_producer *producer, uint8_t value, int64_t time_ns);

struct gpuring_status status_of(struct gpuring *ring);

#define WAIT_UNTIL(condition)                                                                      \
    for (int waited_ms = 0; !(condition); g_usleep(1000))                                          \
    ck_assert_msg(waited_ms++ < 30000, "never came true: %s", #condition)

#endif
