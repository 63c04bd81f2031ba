/* Times NV12 frames between two processes, through gpuring's elements and through cudaipc's.
 *
 *   bench METHOD
 *
 * The writer fills a buffer of the sink's pool with one memset. Latency runs from before it asks
 * for the buffer until the reader has the finished frame, at 60 frames a second. The rate is of the
 * frames that arrive while the writer runs flat out. The reader does no GPU work. "writer us" is
 * the mean time for which the writer is busy with a paced frame. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "upstream.h"

#define FLAT_OUT_TIME (500 * GST_MSECOND)
#define META "GstGpuringMeta" /* cudaipc carries any custom meta */

enum { WARM_UP_FRAMES = 15, PACED_FRAMES = 75, PACE_US = 16667 };

/* A frame's number is its start time, with its phase in the low bits. */
enum phase { WARM_UP, PACED, FLAT_OUT, DONE, PHASES };

static const struct method {
    const char *name, *sink, *source;
} methods[] = {
    {"gpuring", "gpuringsink memory=device ring=", "gpuringsrc ring="},
    {"cudaipc", "cudaipcsink address=", "cudaipcsrc address="},
    {"cudaipc-import", "cudaipcsink address=", "cudaipcsrc io-mode=import address="},
    {"cudaipc-mmap", "cudaipcsink ipc-mode=mmap address=", "cudaipcsrc address="},
};

static const struct size {
    int width, height;
} sizes[] = {{1920, 1080}, {3840, 2160}};

static int peer;
static _Atomic GstClockTime *writer_time; /* shared by the two processes */

static void tell(void)
{
    g_assert_true(write(peer, "", 1) == 1);
}

static gboolean hear(int timeout_ms)
{
    char byte;

    if (poll(&(struct pollfd){peer, POLLIN, 0}, 1, timeout_ms) != 1)
        return FALSE;
    g_assert_true(read(peer, &byte, 1) == 1);
    return TRUE;
}

/* Gives the time that it took. */
static GstClockTime send_frame(struct upstream *upstream, enum phase phase)
{
    if (phase != FLAT_OUT)
        g_usleep(PACE_US);
    guint64 number = gst_util_get_timestamp() / PHASES * PHASES + phase;
    GstBuffer *buffer = upstream_buffer(upstream, phase);
    gst_structure_set(gst_custom_meta_get_structure(gst_buffer_add_custom_meta(buffer, META)),
                      "number", G_TYPE_UINT64, number, NULL);
    upstream_push(upstream, buffer);
    return gst_util_get_timestamp() - number;
}

static void write_frames(const char *sink, struct size size)
{
    struct upstream upstream = upstream_start(sink);

    upstream_negotiate(&upstream, size.width, size.height);
    send_frame(&upstream, WARM_UP);
    tell();
    while (!hear(0))
        send_frame(&upstream, WARM_UP);
    for (int n = 0; n < WARM_UP_FRAMES; n++)
        send_frame(&upstream, WARM_UP);
    *writer_time = 0;
    for (int n = 0; n < PACED_FRAMES; n++)
        *writer_time += send_frame(&upstream, PACED) / PACED_FRAMES;
    for (GstClockTime end = gst_util_get_timestamp() + FLAT_OUT_TIME;
         gst_util_get_timestamp() < end;)
        send_frame(&upstream, FLAT_OUT);
    while (!hear(0))
        send_frame(&upstream, DONE);
    upstream_stop(&upstream);
}

struct results {
    GAsyncQueue *done;
    guint frames[PHASES];
    GstClockTime latencies[PACED_FRAMES];
    GstClockTime flat_out_start, flat_out_end;
};

static GstPadProbeReturn on_frame(GstPad *pad G_GNUC_UNUSED, GstPadProbeInfo *info, void *data)
{
    struct results *results = data;
    GstBuffer *buffer = info->data;
    guint64 number;

    gst_cuda_memory_sync(GST_CUDA_MEMORY_CAST(gst_buffer_peek_memory(buffer, 0)));
    GstClockTime now = gst_util_get_timestamp();
    g_assert_true(gst_structure_get_uint64(
        gst_custom_meta_get_structure(gst_buffer_get_custom_meta(buffer, META)), "number",
        &number));
    enum phase phase = number % PHASES;
    guint index = results->frames[phase]++;

    if (phase == WARM_UP && index == 0)
        tell();
    if (phase == PACED && index < PACED_FRAMES)
        results->latencies[index] = now - number;
    if (phase == FLAT_OUT && index == 0)
        results->flat_out_start = now;
    if (phase == FLAT_OUT)
        results->flat_out_end = now;
    if (phase == DONE && index == 0)
        g_async_queue_push(results->done, results);
    return GST_PAD_PROBE_OK;
}

static GstBusSyncReply abort_on_error(GstBus *bus G_GNUC_UNUSED, GstMessage *message,
                                      void *data G_GNUC_UNUSED)
{
    if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR)
        g_error("%s", gst_structure_to_string(gst_message_get_structure(message)));
    return GST_BUS_PASS;
}

static int compare_times(const void *a, const void *b)
{
    GstClockTime first = *(const GstClockTime *)a, second = *(const GstClockTime *)b;

    return (first > second) - (first < second);
}

static void read_frames(const char *source, const char *name, struct size size)
{
    g_autofree char *description = g_strconcat(
        source,
        " ! " CUDA_CAPS " ! fakesink name=end sync=false async=false enable-last-sample=false",
        NULL);
    g_autoptr(GstElement) pipeline = gst_parse_launch(description, NULL);
    g_autoptr(GstElement) end = gst_bin_get_by_name(GST_BIN(pipeline), "end");
    struct results results = {.done = g_async_queue_new()};

    gst_pad_add_probe(end->sinkpads->data, GST_PAD_PROBE_TYPE_BUFFER, on_frame, &results, NULL);
    give_context(pipeline);
    gst_bus_set_sync_handler(GST_ELEMENT_BUS(pipeline), abort_on_error, NULL, NULL);
    hear(-1);
    gst_element_set_state(pipeline, GST_STATE_PLAYING);
    g_async_queue_pop(results.done);

    /* Before stopping, in case that fails. */
    guint paced = MIN(results.frames[PACED], PACED_FRAMES);
    qsort(results.latencies, paced, sizeof *results.latencies, compare_times);
    printf("%-15s %4dx%-4d %7u %10" G_GUINT64_FORMAT " %8" G_GUINT64_FORMAT " %9.0f %10.0f\n", name,
           size.width, size.height, paced, results.latencies[paced / 2] / 1000,
           results.latencies[paced * 9 / 10] / 1000,
           (results.frames[FLAT_OUT] - 1) * 1e9 /
               (double)(results.flat_out_end - results.flat_out_start),
           (double)*writer_time / 1e3);
    (void)fflush(stdout);
    gst_element_set_state(pipeline, GST_STATE_NULL);
    tell();
    g_async_queue_unref(results.done);
}

int main(int argc, char **argv)
{
    int pair[2], status = 0;
    const struct method *method = NULL;

    for (size_t m = 0; argc == 2 && m < G_N_ELEMENTS(methods); m++)
        if (g_str_equal(argv[1], methods[m].name))
            method = &methods[m];
    g_assert_nonnull(method);
    g_assert_true(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    writer_time =
        mmap(NULL, sizeof *writer_time, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    g_assert_true(writer_time != MAP_FAILED);
    pid_t writer = fork();
    g_assert_true(writer >= 0);
    peer = pair[writer == 0];
    close(pair[writer != 0]);
    gst_init(NULL, NULL);
    gst_object_unref(gst_plugin_load_by_name("gpuring"));
    test_context();

    for (size_t s = 0; s < G_N_ELEMENTS(sizes); s++) {
        /* cudaipc's address is a socket in the current directory. */
        g_autofree char *element =
            g_strdup_printf("%s%s-%zu", writer ? method->source : method->sink, method->name, s);

        if (writer)
            read_frames(element, method->name, sizes[s]);
        else
            write_frames(element, sizes[s]);
    }
    if (writer)
        waitpid(writer, &status, 0);
    return status != 0;
}
