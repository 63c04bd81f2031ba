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
#define FAKESINK "! fakesink name=out sync=false async=false "

#define OK(call) ck_assert_msg((call) >= 0, "%s: %s", #call, gpuring_error())

TCase *annotation_tests(void);
TCase *lending_tests(void);
TCase *live_tests(void);
TCase *relay_tests(void);
TCase *sink_tests(void);
TCase *src_tests(void);
TCase *state_tests(void);

/* Gives the program's exit status. */
int run_cases(const char *name, TCase *const *cases, size_t count);

/* Each program defines these: where its rings lie, the caps of buffers that lie there, and what a
 * pipeline needs before it plays. */
extern const enum gpuring_memory_kind ring_memory;
extern const char buffer_caps[];
void prepare(GstElement *pipeline);

GstElement *play(const char *description);
void set_state(GstElement *pipeline, GstState state);
void finish(GstElement *pipeline);
void expect_error(GstElement *pipeline, const char *words);
void expect_eos(GstElement *pipeline);
void expect_warning(GstElement *pipeline, const char *words);

/* Gives a buffer to the appsrc named "in", or ends its stream if buffer is NULL. */
void push(GstElement *pipeline, const char *caps, GstBuffer *buffer);

/* The next sample of the appsink named "out". */
GstSample *pull(GstElement *pipeline);

/* Takes every buffer from the element named "out". An appsink would keep the last one. */
void collect(GstElement *pipeline);
GstBuffer *next_buffer(GstElement *pipeline);

/* A ring named RING, which grows if slot_size is 0, with a producer or a lossless consumer. */
struct gpuring *create_ring(uint64_t slot_size, uint32_t slots);
struct gpuring_producer *new_producer(struct gpuring *ring, uint32_t consumers);
struct gpuring_consumer *new_consumer(struct gpuring *ring);
struct gpuring_frame *acquire(struct gpuring_consumer *consumer);

/* Expects the end of the stream, as -EPIPE or -EOWNERDEAD. */
void expect_end(struct gpuring_consumer *consumer, int ending);

/* Waits until something is waiting for a ring to be created. */
void wait_for_waiter(void);

/* Grows a ring through another handle. */
void grow_ring(uint64_t slot_size);

/* Reserves a gray image at 25 frames a second, whose every pixel is value. */
struct gpuring_frame *reserve_gray(struct gpuring_producer *producer, uint32_t size, uint8_t value);
void publish_gray(struct gpuring_producer *producer, uint8_t value, int64_t time_ns);

/* Flat NV12 images, whose planes are aligned as textures need. */
enum { NV12_WIDTH = 64, NV12_HEIGHT = 32, NV12_SIZE = NV12_WIDTH * NV12_HEIGHT * 3 / 2 };
void publish_nv12(struct gpuring_producer *producer, uint8_t value);
void expect_nv12(GstBuffer *buffer, uint8_t value);

struct gpuring_status status_of(struct gpuring *ring);
struct gpuring_memory memory_of(struct gpuring *ring);
int slots_in_state(struct gpuring *ring, enum gpuring_slot_state state);
int count_entries(const char *path);

/* A pipeline that reads the test's ring of 10 slots. */
struct writing {
    struct gpuring *ring;
    struct gpuring_producer *producer;
    GstElement *pipeline;
};

/* The ring grows, from slots of 4,096 bytes. */
struct writing start_writing(const char *description);
void stop_writing(struct writing *writing);

#define WAIT_UNTIL(condition)                                                                      \
    for (int waited_ms = 0; !(condition); g_usleep(1000))                                          \
    ck_assert_msg(waited_ms++ < 30000, "never came true: %s", #condition)

#endif
