#include "bridge/exporter.h"

#include "bridge/window.h"
#include "carry/recorded_ring.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct exporter {
    struct media_context *context;
    struct connection *connection;
    struct recorded_ring ring;
    struct window window;
    uint64_t confirmed; /* packets, as the window counts them */
    bool has_announced;
    struct exporter_outcome outcome;
    struct message message;
};

/* A frame that waits in flight is not the latest, and is kept from idle workers. */
static uint32_t most_in_flight(uint32_t role)
{
    if (role == GPURING_LATEST)
        return 1;
    return role == GPURING_LOSSLESS ? MAX_IN_FLIGHT : 2;
}

/* The first try does not wait, so that a ring that comes later is read from its start. */
static enum media_result wait_for_ring(struct exporter *exporter)
{
    exporter->ring.is_named = true;
    if (exporter->ring.error == -ENOENT) {
        enum media_result result = connection_send_kind(exporter->connection, MESSAGE_ABSENT);
        if (result)
            return result;
    }
    return recorded_ring_join(&exporter->ring);
}

static enum media_result announce(struct exporter *exporter)
{
    struct recorded_ring *ring = &exporter->ring;
    struct gpuring_member_info reader = {.struct_size = sizeof reader};
    struct gpuring_status status = {.struct_size = sizeof status};
    struct message *message = &exporter->message;

    gpuring_consumer_info(ring->consumer, &reader);
    gpuring_get_status(ring->handle, &status);
    message->kind = MESSAGE_JOINED;
    message->packet.ring = ring_shape_of(ring->handle, ring->name);
    message->first = reader.first;
    message->is_flowing = status.producers || status.published > reader.first;
    exporter->has_announced = true;
    return connection_send(exporter->connection, message);
}

static enum media_result send_ending(struct exporter *exporter)
{
    enum media_result result = recorded_ring_describe(&exporter->ring, &exporter->message.packet);

    window_add(&exporter->window, recorded_ring_take(&exporter->ring));
    exporter->message.kind = MESSAGE_PACKET;
    return result ? result : connection_send(exporter->connection, &exporter->message);
}

static enum media_result send_frame(struct exporter *exporter)
{
    struct gpuring *ring = exporter->ring.handle;
    struct window *window = &exporter->window;
    struct flight *flight = window_add(window, recorded_ring_take(&exporter->ring));
    struct packet *packet = &exporter->message.packet;

    exporter->outcome.unconfirmed++;
    exporter->message.kind = MESSAGE_PACKET;
    packet->ring = ring_shape_of(ring, exporter->ring.name);
    if (window_route(window, exporter->connection, ring) ||
        packet_from_frame(exporter->context, ring, window_staging(window, flight), flight->frame,
                          packet))
        return MEDIA_ERROR;

    enum media_result result = connection_send(exporter->connection, &exporter->message);
    for (uint32_t i = 0; !result && i < packet_part_count(packet); i++)
        connection_send_content(exporter->connection, packet->part[i].data, packet->part[i].used,
                                window->route == ROUTE_DEVICE);
    flight->contents = exporter->connection->started;
    return result;
}

/* A frame is held until the importer has published it, which is what carries back-pressure. */
static enum media_result take_confirmations(struct exporter *exporter)
{
    struct window *window = &exporter->window;
    struct connection *connection = exporter->connection;
    struct flight *flight;

    if (connection->has_message) {
        if (connection->message.kind != MESSAGE_DONE || exporter->confirmed == window->added)
            return media_fail(exporter->context, "the importer sent a message out of turn");
        if (window->flights[exporter->confirmed++ % MAX_IN_FLIGHT].frame) {
            exporter->outcome.unconfirmed--;
            exporter->outcome.frames++;
        }
        connection_next(connection);
    }
    while (window->removed < exporter->confirmed && (flight = window_crossed(window, connection))) {
        window->removed++;
        if (flight->frame &&
            media_check(exporter->context, gpuring_release(flight->frame, GPURING_NO_STREAM)))
            return MEDIA_ERROR;
    }
    return MEDIA_OK;
}

/* Does what can be done, and waits if that was nothing. */
static enum media_result step(struct exporter *exporter)
{
    struct recorded_ring *ring = &exporter->ring;
    eventfd_t joins;

    if (take_confirmations(exporter))
        return MEDIA_ERROR;
    if (ring->state == RECORDED_ABSENT)
        return wait_for_ring(exporter);
    if (ring->state == RECORDED_READING && window_count(&exporter->window) == ring->holds)
        return connection_wait(exporter->connection, -1);
    if (ring->state == RECORDED_JOINING)
        eventfd_read(ring->opened_fd, &joins);
    if (recorded_ring_look(ring))
        return MEDIA_ERROR;
    if (ring->state != RECORDED_READING)
        return ring->state == RECORDED_JOINING
                   ? connection_wait(exporter->connection, ring->opened_fd)
                   : MEDIA_OK;
    if (!exporter->has_announced)
        return announce(exporter);
    if (ring->frame)
        return send_frame(exporter);
    /* The importer may hang up at an ending, so every frame is confirmed before one is sent. */
    if (ring->has_next)
        return window_count(&exporter->window) ? connection_wait(exporter->connection, -1)
                                               : send_ending(exporter);

    int fd = gpuring_consumer_fd(ring->consumer);
    return fd < 0 ? media_check(exporter->context, fd) : connection_wait(exporter->connection, fd);
}

/* Waits for the importer to read the reason and hang up. */
static void tell_failure(struct exporter *exporter)
{
    struct message *message = &exporter->message;

    message->kind = MESSAGE_FAILURE;
    snprintf(message->text, sizeof message->text, "%.*s", WIRE_TEXT_ROOM - 1,
             exporter->context->message);
    connection_fail(exporter->connection, message);
    media_fail(exporter->context, "%s", message->text);
}

static enum media_result run(struct exporter *exporter, const struct greeting *request)
{
    struct recorded_ring *ring = &exporter->ring;

    *ring = (struct recorded_ring){.context = exporter->context,
                                   .verb = "export",
                                   .role = request->role,
                                   .group = request->group[0] ? request->group : NULL,
                                   .max_holds = most_in_flight(request->role),
                                   .opened_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    memcpy(ring->name, request->ring, sizeof ring->name);
    if (ring->opened_fd < 0)
        return media_fail(exporter->context, "cannot make an eventfd: %s", strerror(errno));

    enum media_result result = recorded_ring_join(ring);
    while (!result)
        result = step(exporter);
    return result;
}

enum media_result exporter_run(struct connection *connection, const struct greeting *request,
                               struct exporter_outcome *outcome)
{
    struct media_context *context = connection->context;
    struct exporter *exporter = calloc(1, sizeof *exporter);

    if (!exporter) {
        connection_close(connection);
        return media_fail(context, "out of memory");
    }
    exporter->context = context;
    exporter->connection = connection;

    enum media_result result = run(exporter, request);
    if (result == MEDIA_ERROR)
        tell_failure(exporter);
    connection_close(connection);
    window_close(&exporter->window, gpuring_release);
    recorded_ring_leave(&exporter->ring);
    close(exporter->ring.opened_fd);
    *outcome = exporter->outcome;
    free(exporter);
    return result;
}
