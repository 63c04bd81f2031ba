#include "bridge/exporter.h"

#include "bridge/window.h"
#include "carry/video_tap.h"

#include <errno.h>
#include <stdio.h>
#include <sys/param.h>

#define TIME_FOR_PACKET (100 * MILLISECOND) /* after its frame */
#define TIME_FOR_LAST_PACKETS SECOND
#define LOSSY_VIDEO_DELAY (2 * SECOND)
#define FULL_FLIGHT                                                                                \
    (PACKET_MAX_CONTENT / 4) /* bytes of video, after which one more packet fits                   \
                              */

struct exporter {
    struct media_context *context;
    struct connection *connection;
    struct gpuring_set *set;    /* of the one ring */
    const struct gpuring *ring; /* that the set is in, only to compare */
    uint32_t max_holds;         /* in that ring */
    struct tally_keeper keeper;
    bool sends_video;
    struct video_tap tap;
    struct buffer video, head; /* scratch */
    struct window window;
    uint64_t confirmed; /* packets, as the window counts them */
    bool has_joined;
    bool has_said_off; /* since the last packet */
    bool has_ending;   /* in message, and not yet sent */
    struct exporter_outcome *outcome;
    struct message message;
};

/* A frame that waits in flight is not the latest, and is kept from idle workers. */
static uint32_t most_in_flight(uint32_t role)
{
    if (role == GPURING_LATEST)
        return 1;
    return role == GPURING_LOSSLESS ? MAX_IN_FLIGHT : 2;
}

static enum media_result take_joined(struct exporter *exporter, const struct gpuring_event *event)
{
    struct gpuring_status status = {.struct_size = sizeof status};
    struct message *message = &exporter->message;

    /* One event may need a flight for the last of the video, and another for its own frame. */
    exporter->max_holds = MIN(event->max_holds, MAX_IN_FLIGHT - exporter->sends_video);
    if (exporter->has_joined)
        return MEDIA_OK;
    exporter->has_joined = true;
    media_say(exporter->context, MEDIA_EVENT, "exporting ring '%s'", event->name);
    gpuring_get_status(event->ring, &status);
    message->kind = MESSAGE_JOINED;
    message->packet.ring = ring_shape_of(event->ring, event->name);
    message->packet.tally = exporter->keeper.tally;
    message->first = event->first;
    message->is_flowing = status.producers || status.published > event->first;
    return connection_send(exporter->connection, message);
}

static enum media_result send_frame(struct exporter *exporter, const struct gpuring_event *event)
{
    struct window *window = &exporter->window;
    struct flight *flight = window_add(window, event->frame);
    struct packet *packet = &exporter->message.packet;

    exporter->outcome->unconfirmed += flight->frames = 1;
    if (window_route(window, exporter->connection, event->ring) ||
        packet_from_event(exporter->context, event, &exporter->keeper,
                          window_staging(window, flight), packet))
        return MEDIA_ERROR;
    video_tap_pass(&exporter->tap, packet);

    enum media_result result = connection_send(exporter->connection, &exporter->message);
    for (uint32_t i = 0; !result && i < packet_part_count(packet); i++)
        connection_carry(exporter->connection, SEND, (uint8_t *)packet->part[i].data,
                         packet->part[i].used, window->route == ROUTE_DEVICE);
    flight->contents = exporter->connection->started;
    return result;
}

/* A new stream's packets wait for its first frame's event, since an ending may come before. */
static bool has_video_to_send(struct exporter *exporter, int64_t deadline_ns)
{
    struct video_tap *tap = &exporter->tap;

    return exporter->video.size < FULL_FLIGHT && video_tap_is_due(tap, INT64_MAX, deadline_ns) &&
           (video_tap_is_behind(tap) || !(tap->next.flags & GPURING_PACKET_FIRST));
}

/* All that has come goes in one flight, so a connection with a long round trip still keeps up. */
static enum media_result send_video(struct exporter *exporter, int64_t wait_ns)
{
    struct message *message = &exporter->message;
    int64_t deadline_ns = now_ns() + wait_ns;
    uint64_t frames = 0;

    exporter->video.size = 0;
    while (has_video_to_send(exporter, deadline_ns)) {
        if (video_tap_take(&exporter->tap, &message->packet))
            return MEDIA_ERROR;
        while (video_tap_give(&exporter->tap, &message->packet)) {
            frames += packet_has_frame(&message->packet);
            video_encode(&message->packet, &exporter->head, &exporter->video);
        }
    }
    if (exporter->video.failed)
        return media_fail(exporter->context, "out of memory");
    if (!exporter->video.size)
        return MEDIA_OK;

    struct flight *flight = window_add(&exporter->window, NULL);
    struct buffer spare = flight->video;
    flight->video = exporter->video;
    exporter->video = spare;
    exporter->outcome->unconfirmed += flight->frames = frames;
    exporter->has_said_off = false;
    message->kind = MESSAGE_VIDEO;
    message->video_size = (uint32_t)flight->video.size;

    enum media_result result = connection_send(exporter->connection, message);
    if (!result)
        connection_carry(exporter->connection, SEND, flight->video.data, flight->video.size, false);
    flight->contents = exporter->connection->started;
    return result;
}

/* Sends the video up to an event, which for a new ring is the rest of the old one's. */
static enum media_result follow_video(struct exporter *exporter, const struct gpuring_event *event)
{
    struct video_tap *tap = &exporter->tap;
    bool is_joined = event->kind == GPURING_EVENT_JOINED;
    enum media_result result = is_joined ? MEDIA_OK : video_tap_note(tap, event, &exporter->keeper);

    if (!result)
        result = send_video(exporter, !event->frame   ? TIME_FOR_LAST_PACKETS
                                      : tap->reorders ? 0
                                                      : TIME_FOR_PACKET);
    return result || !is_joined ? result : video_tap_note(tap, event, &exporter->keeper);
}

static enum media_result take_event(struct exporter *exporter, const struct gpuring_event *event)
{
    exporter->ring = event->ring;
    tally_keep(&exporter->keeper, exporter->set, event);

    enum media_result result =
        exporter->sends_video && !event->error ? follow_video(exporter, event) : MEDIA_OK;
    if (event->frame &&
        (result || (exporter->sends_video && video_tap_has_frame(&exporter->tap)))) {
        int error = gpuring_release(event->frame, GPURING_NO_STREAM);

        return result ? result : media_check(exporter->context, error);
    }
    if (result)
        return result;
    if (event->kind == GPURING_EVENT_JOINED)
        return take_joined(exporter, event);
    if (event->kind == GPURING_EVENT_LEFT && !event_makes_packet(event))
        return exporter->has_joined ? MEDIA_OK
                                    : connection_send_kind(exporter->connection, MESSAGE_ABSENT);
    if (event->error == -ETIMEDOUT) /* a ring that is stopped is waited for */
        return MEDIA_OK;
    if (event->error &&
        exporter->has_joined) { /* the set keeps trying, and counts what it misses */
        media_say(exporter->context, MEDIA_EVENT, "cannot export ring '%s' yet: %s", event->name,
                  gpuring_error());
        return MEDIA_OK;
    }
    if (event->error)
        return media_fail(exporter->context, "cannot export ring '%s': %s", event->name,
                          gpuring_error());
    exporter->message.kind = MESSAGE_PACKET;
    exporter->has_said_off = false;
    exporter->has_ending = !event->frame;
    if (event->frame)
        return send_frame(exporter, event);
    result = packet_from_event(exporter->context, event, &exporter->keeper, NULL,
                               &exporter->message.packet);
    video_tap_pass(&exporter->tap, &exporter->message.packet);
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
        flight = &window->flights[exporter->confirmed++ % MAX_IN_FLIGHT];
        exporter->outcome->unconfirmed -= flight->frames;
        exporter->outcome->frames += flight->frames;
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

/* Otherwise a dead camera's last picture would pass for a live one's at the far end. */
static enum media_result watch_source(struct exporter *exporter, int set_fd)
{
    struct gpuring_set_info info = {.struct_size = sizeof info};

    if (!exporter->has_joined || exporter->has_said_off || window_count(&exporter->window) ||
        gpuring_set_describe(exporter->set, 0, &info) ||
        info.source_state != GPURING_SOURCE_RETRYING)
        return connection_wait(exporter->connection, set_fd);
    exporter->has_said_off = true;
    return connection_send_kind(exporter->connection, MESSAGE_SOURCE_OFF);
}

/* Does what can be done, and waits if that was nothing. */
static enum media_result step(struct exporter *exporter, int set_fd)
{
    struct gpuring_event event = {.struct_size = sizeof event};

    if (take_confirmations(exporter))
        return MEDIA_ERROR;
    window_leave_other_rings(&exporter->window, exporter->ring);
    /* The importer may hang up at an ending, so every frame is confirmed before one is sent. */
    if (window_count(&exporter->window) >= (exporter->has_ending ? 1 : exporter->max_holds))
        return connection_wait(exporter->connection, -1);
    if (exporter->has_ending) {
        exporter->has_ending = false;
        window_add(&exporter->window, NULL);
        return connection_send(exporter->connection, &exporter->message);
    }

    int error = gpuring_set_next(exporter->set, 0, &event);
    if (error == -ETIMEDOUT && video_tap_is_behind(&exporter->tap) &&
        video_tap_is_due(&exporter->tap, 0, 0))
        return send_video(exporter, 0);
    if (error == -ETIMEDOUT)
        return watch_source(exporter, set_fd);
    return error ? media_check(exporter->context, error) : take_event(exporter, &event);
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
    struct gpuring_consumer_options reader = {.struct_size = sizeof reader,
                                              .role = request->role,
                                              .flags = GPURING_FIT_HOLDS,
                                              .max_holds = most_in_flight(request->role),
                                              .group = request->group[0] ? request->group : NULL};
    struct gpuring_set_options options = {.struct_size = sizeof options,
                                          .flags = GPURING_SET_EVENTS | GPURING_SET_EXACT_NAMES,
                                          .ring_flags = GPURING_SYNC_STREAMS,
                                          .linger_ns = GPURING_FOREVER,
                                          .reader = &reader};
    int error = gpuring_set_new(&(const char *){request->ring}, 1, &options, &exporter->set);
    int fd = error ? error : gpuring_set_fd(exporter->set);
    enum media_result result = media_check(exporter->context, fd);

    while (!result)
        result = step(exporter, fd);
    return result;
}

enum media_result exporter_run(struct connection *connection, const struct greeting *request,
                               struct exporter_outcome *outcome)
{
    struct exporter exporter = {
        .context = connection->context,
        .connection = connection,
        .max_holds = 1,
        .sends_video = request->wants_video,
        .tap = {connection->context, request->role == GPURING_LOSSY ? LOSSY_VIDEO_DELAY : 0},
        .outcome = outcome};
    enum media_result result = run(&exporter, request);

    if (result == MEDIA_ERROR)
        tell_failure(&exporter);
    connection_close(connection);
    window_give_back(&exporter.window, exporter.confirmed, gpuring_release);
    /* No other worker gets the frames that were in flight, so the group counts them as lost. */
    window_close(&exporter.window,
                 request->role == GPURING_WORKER ? gpuring_cancel : gpuring_release);
    gpuring_set_free(exporter.set);
    video_tap_close(&exporter.tap);
    buffer_free(&exporter.video);
    buffer_free(&exporter.head);
    return result;
}
