#include "bridge/window.h"

#include "media/gpu.h"

#include <errno.h>

static void leave_gpu(struct window *window)
{
    gpu_leave(window->gpu);
    gpu_close(window->gpu);
    window->gpu = NULL;
}

enum media_result window_route(struct window *window, const struct connection *connection,
                               struct gpuring *ring)
{
    struct gpuring_memory memory = {.struct_size = sizeof memory};
    enum route route = connection->transport->reaches_slots_on_gpu ? ROUTE_DEVICE : ROUTE_STAGING;

    gpuring_describe_memory(ring, &memory);
    if (memory.kind == GPURING_MEMORY_HOST)
        route = ROUTE_HOST;
    if (route == ROUTE_STAGING && window->route != route)
        media_say(connection->context, MEDIA_EVENT, "%s", connection->transport->calls->staging);
    window->route = route;
    if (route == ROUTE_HOST || gpu_holds(window->gpu, &memory))
        return MEDIA_OK;
    leave_gpu(window);

    enum media_result result = gpu_open_for_ring(connection->context, ring, &window->gpu);
    gpu_enter(window->gpu);
    return result;
}

struct staging *window_staging(const struct window *window, struct flight *flight)
{
    return window->route == ROUTE_STAGING ? &flight->staging : NULL;
}

uint32_t window_count(const struct window *window)
{
    return (uint32_t)(window->added - window->removed);
}

struct flight *window_add(struct window *window, struct gpuring_frame *frame)
{
    struct flight *flight = &window->flights[window->added++ % MAX_IN_FLIGHT];

    *flight = (struct flight){.frame = frame, .staging = flight->staging, .video = flight->video};
    flight->video.size = 0;
    return flight;
}

struct flight *window_crossed(struct window *window, const struct connection *connection)
{
    struct flight *oldest = &window->flights[window->removed % MAX_IN_FLIGHT];

    return window_count(window) && oldest->contents <= connection->finished ? oldest : NULL;
}

void window_leave_other_rings(struct window *window, const struct gpuring *ring)
{
    for (uint64_t i = window->added; i < window->removed + MAX_IN_FLIGHT; i++) {
        struct staging *staging = &window->flights[i % MAX_IN_FLIGHT].staging;

        if (staging->ring && staging->ring != ring)
            staging_free(staging);
    }
}

void window_give_back(struct window *window, uint64_t until, frame_giver *give_back)
{
    for (; window->removed < until; window->removed++) {
        struct gpuring_frame *frame = window->flights[window->removed % MAX_IN_FLIGHT].frame;

        /* UCX may have left a copy on a stream of its own. A host frame refuses streams. */
        if (frame && give_back(frame, GPURING_ALL_STREAMS) == -EINVAL)
            give_back(frame, GPURING_NO_STREAM);
    }
}

void window_close(struct window *window, frame_giver *give_back)
{
    window_give_back(window, window->added, give_back);
    window_leave_other_rings(window, NULL);
    for (size_t i = 0; i < MAX_IN_FLIGHT; i++)
        buffer_free(&window->flights[i].video);
    leave_gpu(window);
}
