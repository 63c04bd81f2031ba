#include "driving.h"

struct driven driven;

static volatile uint64_t *words; /* runs, and wrong bytes */
static struct gpuring *buffer_ring;
static gpuring_graph graph;

static void do_nothing(void *unused)
{
    (void)unused;
}

gpuring_graph counting_graph(bool calls_host)
{
    if (!words)
        KIT(kit_words_new(kit(), 2, &words));
    if (graph)
        kit_graph_free(kit(), graph);
    KIT(kit_make_current(kit()));
    KIT(kit_graph_begin(kit(), stream(SPARE)));
    KIT(kit_count(kit(), stream(SPARE), words));
    if (calls_host)
        ck_assert(!DRIVER(cuLaunchHostFunc, gpuring_stream, void (*)(void *),
                          void *)(stream(SPARE), do_nothing, NULL));
    KIT(kit_graph_end(kit(), stream(SPARE), &graph));
    return graph;
}

int new_drive(struct gpuring_drive_options options)
{
    if (!driven.buffer)
        OK(gpuring_buffer_new(buffer_ring = me.ring, GPURING_MEMORY_DEVICE, FRAME_SIZE,
                              &driven.buffer));
    options.graph = options.graph ? options.graph : counting_graph(false);
    options.stream = options.stream ? options.stream : stream(READING);
    options.buffer = options.buffer || options.cell ? options.buffer : driven.buffer;
    options.size = options.size ? options.size : FRAME_SIZE;
    gpuring_drive_free(driven.drive);
    words[0] = driven.received = 0;
    return gpuring_drive_new(me.consumer, &options, &driven.drive);
}

int try_driven(int64_t timeout_ns)
{
    int result = gpuring_drive_next(driven.drive, timeout_ns, &me.frame);

    driven.received += result == 0;
    return result;
}

uint64_t release_driven(void)
{
    uint64_t sequence = me.frame->sequence;

    KIT(kit_check(kit(), stream(READING), driven.buffer, FRAME_SIZE, me.frame->source_time_ns,
                  words + 1));
    OK(gpuring_release(me.frame, stream(READING)));
    return sequence;
}

void compare_runs(void)
{
    KIT(kit_stream_sync(kit(), stream(READING)));
    ck_assert_uint_eq(words[0], driven.received);
    ck_assert_uint_eq(words[1], 0);
}

void end_drive(void)
{
    compare_runs();
    gpuring_drive_free(driven.drive);
    gpuring_buffer_free(buffer_ring, driven.buffer);
    driven = (struct driven){0};
}
