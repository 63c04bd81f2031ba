/* 200 changes between PLAYING and NULL, in every place where an element can be blocked. */
#include <malloc.h>

#include "pipeline.h"

#define TINY "videotestsrc ! video/x-raw,format=GRAY8,width=8,height=8 ! "

/* For GLib's pooled threads and descriptors opened once. A leak would cost 95 or more. */
#define SLACK 8
#define HEAP_SLACK (SLACK * 6000) /* about 250 bytes a cycle */

enum peer { NO_RING, IDLE_RING, STUCK_CONSUMER, BUSY_PRODUCER };

static const struct {
    const char *description;
    enum peer peer;
    uint32_t producers, consumers; /* on the ring once the element has joined */
} situations[] = {
    {SRC "! fakesink", NO_RING, 0, 0},
    {SRC "! fakesink", IDLE_RING, 0, 1},
    {SRC "is-live=true ! fakesink", IDLE_RING, 0, 1},
    {SRC "! fakesink", BUSY_PRODUCER, 1, 1},
    {TINY SINK, NO_RING, 0, 0},
    {TINY SINK, IDLE_RING, 1, 0},
    {TINY SINK "wait-consumers=1", IDLE_RING, 1, 0},
    {TINY SINK, STUCK_CONSUMER, 1, 1},
};

START_TEST(cycles_neither_hang_nor_leak)
{
    enum peer peer = situations[_i].peer;
    struct gpuring *ring = peer == NO_RING ? NULL : create_ring(4096, 4);
    struct gpuring_consumer *consumer = peer == STUCK_CONSUMER ? new_consumer(ring) : NULL;
    struct gpuring_producer *producer = peer == BUSY_PRODUCER ? new_producer(ring, 0) : NULL;
    GstElement *pipeline = play(situations[_i].description);
    int descriptors = 0, threads = 0;
    size_t heap = 0;

    for (int cycle = 0; cycle < 200; cycle++) {
        set_state(pipeline, GST_STATE_PLAYING);
        /* Odd cycles stop at once, to catch the element while it joins. */
        if (cycle % 2 == 0) {
            WAIT_UNTIL(!ring || (status_of(ring).producers == situations[_i].producers &&
                                 status_of(ring).consumers == situations[_i].consumers));
            for (int n = 0; producer && n < 6; n++)
                publish_gray(producer, n, n);
            g_usleep(2000);
        }
        ck_assert_ptr_null(gst_bus_pop_filtered(GST_ELEMENT_BUS(pipeline), GST_MESSAGE_ERROR));
        set_state(pipeline, GST_STATE_NULL);
        if (cycle == 10) {
            descriptors = count_entries("/proc/self/fd");
            threads = count_entries("/proc/self/task");
            heap = mallinfo2().uordblks;
        }
    }
    WAIT_UNTIL(count_entries("/proc/self/fd") <= descriptors + SLACK);
    WAIT_UNTIL(count_entries("/proc/self/task") <= threads + SLACK);
    ck_assert_uint_le(mallinfo2().uordblks, heap + HEAP_SLACK);
    finish(pipeline);
    gpuring_producer_free(producer);
    gpuring_consumer_free(consumer);
    gpuring_close(ring);
}
END_TEST

TCase *state_tests(void)
{
    TCase *tests = tcase_create("states");

    tcase_add_loop_test(tests, cycles_neither_hang_nor_leak, 0, G_N_ELEMENTS(situations));
    return tests;
}
