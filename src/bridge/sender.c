#include "bridge/sender.h"

#include "bridge/window.h"
#include "carry/recorded_ring.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct sender {
    struct media_context *context;
    struct link *link;
    struct recorded_ring ring;
    struct window window;
    uint64_t confirmed; /* packets, as the window counts them */
    bool has_announced;
    struct sender_outcome outcome;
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
static enum media_result wait_for_ring(struct sender *sender)
{
    sender->ring.is_named = true;
    if (sender->ring.error == -ENOENT) {
        enum media_result result = link_send_kind(sender->link, MESSAGE_ABSENT);
        if (result)
            return result;
    }
    return recorded_ring_join(&sender->ring);
}

static enum media_result announce(struct sender *sender)
{
    struct recorded_ring *ring = &sender->ring;
    struct gpuring_member_info reader = {.struct_size = sizeof reader};
    struct gpuring_status status = {.struct_size = sizeof status};
    struct message *message = &sender->message;

    gpuring_consumer_info(ring->consumer, &reader);
    gpuring_get_status(ring->staged.handle, &status);
    message->kind = MESSAGE_JOINED;
    message->packet.ring = staged_ring_shape(&ring->staged, ring->name);
    message->first = reader.first;
    message->is_flowing = status.producers || status.published > reader.first;
    sender->has_announced = true;
    return link_send(sender->link, message);
}

static enum media_result send_ending(struct sender *sender)
{
    enum media_result result = recorded_ring_describe(&sender->ring, &sender->message.packet);

    window_add(&sender->window, recorded_ring_take(&sender->ring));
    sender->message.kind = MESSAGE_PACKET;
    return result ? result : link_send(sender->link, &sender->message);
}

static enum media_result send_frame(struct sender *sender)
{
    const struct staged_ring *ring = &sender->ring.staged;
    struct flight *flight = window_add(&sender->window, recorded_ring_take(&sender->ring));
    struct packet *packet = &sender->message.packet;
    const uint8_t *bytes = flight->frame->data;
    uint64_t end;

    sender->outcome.unconfirmed++;
    sender->message.kind = MESSAGE_PACKET;
    packet->ring = staged_ring_shape(ring, sender->ring.name);
    if (window_route(&sender->window, sender->link, ring) ||
        packet_describe(sender->context, flight->frame, packet, &end))
        return MEDIA_ERROR;
    if (sender->window.route == ROUTE_STAGED) {
        if (media_check(sender->context,
                        staging_download(&flight->staging, ring, flight->frame, end)))
            return MEDIA_ERROR;
        bytes = flight->staging.bytes;
    }

    enum media_result result = link_send(sender->link, &sender->message);
    for (uint32_t i = 0; !result && i < packet_part_count(packet); i++)
        link_send_content(sender->link, bytes + packet->part[i].offset, packet->part[i].used,
                          sender->window.route == ROUTE_DEVICE);
    flight->contents = sender->link->started;
    return result;
}

/* A frame is held until the importer has published it, which is what carries back-pressure. */
static enum media_result take_confirmations(struct sender *sender)
{
    struct window *window = &sender->window;
    struct link *link = sender->link;
    struct flight *flight;

    if (link->has_message) {
        if (link->message.kind != MESSAGE_DONE || sender->confirmed == window->added)
            return media_fail(sender->context, "the importer sent a message out of turn");
        if (window->flights[sender->confirmed++ % MAX_IN_FLIGHT].frame) {
            sender->outcome.unconfirmed--;
            sender->outcome.frames++;
        }
        link_next(link);
    }
    while (window->removed < sender->confirmed && (flight = window_crossed(window, link))) {
        window->removed++;
        if (flight->frame &&
            media_check(sender->context, gpuring_release(flight->frame, GPURING_NO_STREAM)))
            return MEDIA_ERROR;
    }
    return MEDIA_OK;
}

/* Does what can be done, and waits if that was nothing. */
static enum media_result step(struct sender *sender)
{
    struct recorded_ring *ring = &sender->ring;
    eventfd_t joins;

    if (take_confirmations(sender))
        return MEDIA_ERROR;
    if (ring->state == RECORDED_ABSENT)
        return wait_for_ring(sender);
    if (ring->state == RECORDED_READING && window_count(&sender->window) == ring->holds)
        return link_wait(sender->link, -1);
    if (ring->state == RECORDED_JOINING)
        eventfd_read(ring->opened_fd, &joins);
    if (recorded_ring_look(ring))
        return MEDIA_ERROR;
    if (ring->state != RECORDED_READING)
        return ring->state == RECORDED_JOINING ? link_wait(sender->link, ring->opened_fd)
                                               : MEDIA_OK;
    if (!sender->has_announced)
        return announce(sender);
    if (ring->frame)
        return send_frame(sender);
    /* The importer may hang up at an ending, so every frame is confirmed before one is sent. */
    if (ring->has_next)
        return window_count(&sender->window) ? link_wait(sender->link, -1) : send_ending(sender);

    int fd = gpuring_consumer_fd(ring->consumer);
    return fd < 0 ? media_check(sender->context, fd) : link_wait(sender->link, fd);
}

/* Waits for the importer to read the reason and hang up. */
static void tell_failure(struct sender *sender)
{
    struct message *message = &sender->message;

    message->kind = MESSAGE_FAILURE;
    snprintf(message->text, sizeof message->text, "%.*s", WIRE_TEXT_ROOM - 1,
             sender->context->message);
    link_fail(sender->link, message);
    media_fail(sender->context, "%s", message->text);
}

static enum media_result run(struct sender *sender, const struct greeting *request)
{
    struct recorded_ring *ring = &sender->ring;

    *ring = (struct recorded_ring){.context = sender->context,
                                   .verb = "export",
                                   .role = request->role,
                                   .group = request->group[0] ? request->group : NULL,
                                   .max_holds = most_in_flight(request->role),
                                   .opened_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    memcpy(ring->name, request->ring, sizeof ring->name);
    if (ring->opened_fd < 0)
        return media_fail(sender->context, "cannot make an eventfd: %s", strerror(errno));

    enum media_result result = recorded_ring_join(ring);
    while (!result)
        result = step(sender);
    return result;
}

enum media_result sender_run(struct link *link, const struct greeting *request,
                             struct sender_outcome *outcome)
{
    struct media_context *context = link->context;
    struct sender *sender = calloc(1, sizeof *sender);

    if (!sender) {
        link_close(link);
        return media_fail(context, "out of memory");
    }
    sender->context = context;
    sender->link = link;

    enum media_result result = run(sender, request);
    if (result == MEDIA_ERROR)
        tell_failure(sender);
    link_close(link);
    window_close(&sender->window, gpuring_release);
    recorded_ring_leave(&sender->ring);
    close(sender->ring.opened_fd);
    *outcome = sender->outcome;
    free(sender);
    return result;
}
