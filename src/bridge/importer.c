#include "bridge/importer.h"

#include <errno.h>

static enum media_result out_of_turn(const struct importer *importer)
{
    return media_fail(importer->ring.context, "the exporter sent a message out of turn");
}

/* For `gpuring stat` and the web page. */
static void show_state(struct importer *importer, enum gpuring_source_state state)
{
    struct gpuring_source_info info = {
        .struct_size = sizeof info, .state = state, .reconnections = importer->connections - 1};

    importer->is_retrying = state == GPURING_SOURCE_RETRYING;
    if (importer->ring.producer)
        gpuring_producer_set_source(importer->ring.producer, &info);
}

/* Gives what is missing up to a tally. A worker cannot tell which of those frames were its own. */
static struct gap advance(struct importer *importer, const struct tally *tally, struct gap told,
                          uint64_t arrived)
{
    struct gap gap = tally_advance(&importer->ring.tally, tally, told, arrived);

    return importer->is_worker ? told : gap;
}

static enum media_result count_gap(struct importer *importer, struct gap gap)
{
    importer->stats->skipped += gap.skipped;
    importer->stats->lost += gap.lost;
    importer->stats->dropped += gap.dropped;
    return gap_size(&gap) ? target_ring_drop(&importer->ring, &gap) : MEDIA_OK;
}

static enum media_result end_stream(struct importer *importer, bool has_failed)
{
    enum media_result result = target_ring_end(&importer->ring, has_failed);

    importer->has_failed = has_failed;
    return result || importer->follows ? result : MEDIA_END;
}

/* How the stream ended is not known, and its last frames may be missing. */
static enum media_result end_missed_stream(struct importer *importer)
{
    media_say(importer->ring.context, MEDIA_EVENT,
              "the stream ended while the connection was down");
    return end_stream(importer, true);
}

static enum media_result take_absent(struct importer *importer)
{
    media_say(importer->ring.context, MEDIA_EVENT, "the exporter is waiting for the ring");
    importer->ring.tally = TALLY_BEFORE_ANY_RING;
    return importer->ring.is_open ? end_missed_stream(importer) : MEDIA_OK;
}

/* Counts what the source made between two connections. What cannot be counted is a failure. */
static enum media_result count_outage(struct importer *importer, const struct tally *tally)
{
    const struct target_ring *ring = &importer->ring;
    bool has_ended = tally_misses_ending(&ring->tally, tally, ring->is_open);
    enum media_result result = has_ended ? end_missed_stream(importer) : MEDIA_OK;
    struct gap gap = advance(importer, tally, (struct gap){0}, 0);

    if (result || !gap_size(&gap))
        return result;
    media_say(importer->ring.context, MEDIA_EVENT, "missed %s while the connection was down",
              text_count(gap_size(&gap), "frame").chars);
    return count_gap(importer, gap);
}

static enum media_result take_joined(struct importer *importer, const struct message *message)
{
    struct target_ring *ring = &importer->ring;
    enum media_result result = MEDIA_OK;

    importer->has_joined = true;
    importer->connections++;
    if (!ring->handle) {
        target_ring_widen(ring, &message->packet.ring);
        result = target_ring_make(ring, false);
        if (!result)
            result = target_ring_wait_consumers(ring);
    }
    if (!result)
        result = count_outage(importer, &message->packet.tally);
    show_state(importer, GPURING_SOURCE_RUNNING);
    return result || message->is_flowing || !ring->is_open ? result : end_missed_stream(importer);
}

static enum media_result take_ending(struct importer *importer, const struct packet *packet)
{
    if (window_count(&importer->window))
        return out_of_turn(importer);

    if (count_gap(importer, advance(importer, &packet->tally, packet->gap, 0)))
        return MEDIA_ERROR;

    enum media_result result = end_stream(importer, packet->ending != ENDING_CLEAN);
    if (importer->has_failed)
        media_say(importer->ring.context, MEDIA_EVENT, "the ring's producer crashed or failed");
    return result ? result : connection_send_kind(importer->connection, MESSAGE_DONE);
}

static enum media_result receive_frame(struct importer *importer, const struct packet *packet,
                                       struct gpuring_frame *frame)
{
    struct target_ring *ring = &importer->ring;
    struct window *window = &importer->window;
    struct flight *flight = window_add(window, frame);
    uint8_t *targets[GPURING_MAX_PARTS];

    flight->size = packet_slot_size(packet);
    flight->tally = packet->tally;
    flight->gap = packet->gap;
    if (window_route(window, importer->connection, ring->handle) ||
        packet_to_frame(ring->context, ring->handle, window_staging(window, flight), packet, frame,
                        targets))
        return MEDIA_ERROR;
    for (uint32_t i = 0; i < packet_part_count(packet); i++)
        connection_carry(importer->connection, RECEIVE, targets[i], packet->part[i].used,
                         window->route == ROUTE_DEVICE);
    flight->contents = importer->connection->started;
    connection_next(importer->connection);
    return MEDIA_OK;
}

static enum media_result wait_for_slot(struct importer *importer)
{
    int fd = gpuring_producer_fd(importer->ring.producer);

    return fd < 0 ? media_check(importer->ring.context, fd)
                  : connection_wait(importer->connection, fd);
}

/* Starts to receive a frame if there is a slot for it, and otherwise waits. */
static enum media_result take_frame(struct importer *importer, const struct packet *packet)
{
    struct target_ring *ring = &importer->ring;
    uint64_t size = packet_slot_size(packet);
    struct gpuring_frame *frame;

    if (importer->wants_video && !importer->has_said_frames)
        media_say(ring->context, MEDIA_EVENT,
                  "the exporter has no video of this ring, and sends its frames");
    importer->has_said_frames = true;
    if (ring_check_frame_size(ring->context, &ring->options->ring, size))
        return MEDIA_ERROR;
    if (!target_ring_fits(ring, packet)) {
        if (window_count(&importer->window))
            return connection_wait(importer->connection, -1);

        enum media_result result = target_ring_make(ring, true);
        if (result)
            return result;
        window_leave_other_rings(&importer->window, ring->handle);
    }
    if (target_ring_produce(ring))
        return MEDIA_ERROR;

    int error = gpuring_reserve_size(ring->producer, size, 0, &frame);
    if (!error)
        return receive_frame(importer, packet, frame);
    if (error == -ENOBUFS)
        return connection_wait(importer->connection, -1);
    return error == -ETIMEDOUT ? wait_for_slot(importer) : media_check(ring->context, error);
}

static enum media_result count_frame(struct importer *importer, const struct flight *flight)
{
    if (count_gap(importer, advance(importer, &flight->tally, flight->gap, 1)))
        return MEDIA_ERROR;
    importer->stats->damaged += flight->frame->damaged != 0;
    stats_count(importer->stats, flight->size, -1); /* the two machines have no clock in common */
    if (importer->is_retrying)
        show_state(importer, GPURING_SOURCE_RUNNING);
    return MEDIA_OK;
}

static enum media_result publish(struct importer *importer, struct flight *flight)
{
    struct media_context *context = importer->ring.context;

    if (importer->window.route == ROUTE_STAGING &&
        media_check(context, staging_upload(&flight->staging, flight->frame, flight->size)))
        return MEDIA_ERROR;
    if (count_frame(importer, flight))
        return MEDIA_ERROR;

    int error = gpuring_publish(flight->frame, GPURING_NO_STREAM);
    importer->window.removed += error != -EINVAL;
    importer->ring.is_open = true;
    return error ? media_check(context, error)
                 : connection_send_kind(importer->connection, MESSAGE_DONE);
}

/* == Video == */

static enum media_result receive_video(struct importer *importer, uint32_t size)
{
    if (!importer->wants_video || !size || window_count(&importer->window) == MAX_IN_FLIGHT)
        return out_of_turn(importer);

    struct flight *flight = window_add(&importer->window, NULL);
    if (!buffer_extend(&flight->video, size))
        return media_fail(importer->ring.context, "out of memory");
    connection_carry(importer->connection, RECEIVE, flight->video.data, size, false);
    flight->contents = importer->connection->started;
    importer->has_video = true;
    return MEDIA_OK;
}

/* The flight is confirmed when every frame that it allows has been published. */
static enum media_result decode_flight(struct importer *importer, struct flight *flight)
{
    struct packet *packet = &importer->decoded;
    enum media_result result = MEDIA_OK;

    for (struct cursor in = {.rest = buffer_slice(&flight->video)}; !result && in.rest.size;) {
        const char *fault = video_decode(&in, packet);

        result = fault ? media_fail(importer->ring.context, "%s", fault)
                       : video_decoder_add(&importer->decoder, packet, 0);
    }
    flight->video.size = 0;
    if (!result)
        result = video_decoder_next(&importer->decoder, 0, false, packet);
    if (result || packet->kind)
        return result;
    importer->window.removed++;
    return connection_send_kind(importer->connection, MESSAGE_DONE);
}

/* Before a frame or an ending that comes as it is, the decoder gives the frames that it holds. */
static enum media_result finish_video(struct importer *importer)
{
    if (window_count(&importer->window))
        return connection_wait(importer->connection, -1);
    video_decoder_end(&importer->decoder);

    enum media_result result = video_decoder_next(&importer->decoder, 0, true, &importer->decoded);
    importer->has_video = importer->decoded.kind;
    if (!importer->has_video)
        video_decoder_close(&importer->decoder);
    return result;
}

static enum media_result publish_decoded(struct importer *importer)
{
    struct target_ring *ring = &importer->ring;
    struct packet *packet = &importer->decoded;
    struct flight flight = {
        .size = packet_slot_size(packet), .gap = packet->gap, .tally = packet->tally};
    enum media_result result =
        ring_check_frame_size(ring->context, &ring->options->ring, flight.size);

    if (!result && !target_ring_fits(ring, packet))
        result = target_ring_make(ring, true);
    if (result)
        return result;
    result = target_ring_fill(ring, packet, false);
    if (result)
        return result == MEDIA_TIMEOUT ? wait_for_slot(importer) : result;
    packet->kind = 0;
    flight.frame = ring->frame;
    return count_frame(importer, &flight) ? MEDIA_ERROR : target_ring_publish(ring);
}

/* == Messages == */

/* A failure that comes only later may pass, as when a ring was replaced by a smaller one. */
static enum media_result take_failure(const struct importer *importer, const char *text)
{
    media_fail(importer->ring.context, "the exporter says: %s", text);
    return importer->connections ? MEDIA_TIMEOUT : MEDIA_ERROR;
}

static enum media_result take_message(struct importer *importer, const struct message *message)
{
    if (message->kind == MESSAGE_FAILURE)
        return take_failure(importer, message->text);
    if (message->kind == MESSAGE_ABSENT && !importer->has_joined)
        return take_absent(importer);
    if (message->kind == MESSAGE_JOINED && !importer->has_joined)
        return take_joined(importer, message);
    if (message->kind == MESSAGE_PACKET && importer->has_joined)
        return take_ending(importer, &message->packet);
    if (message->kind == MESSAGE_VIDEO && importer->has_joined)
        return receive_video(importer, message->video_size);
    if (message->kind != MESSAGE_SOURCE_OFF || !importer->has_joined)
        return out_of_turn(importer);
    show_state(importer, GPURING_SOURCE_RETRYING);
    return MEDIA_OK;
}

/* Does one thing that can be done, or waits. */
static enum media_result step(struct importer *importer)
{
    struct connection *connection = importer->connection;
    const struct message *message = &connection->message;
    struct flight *flight = window_crossed(&importer->window, connection);

    if (importer->decoded.kind)
        return publish_decoded(importer);
    if (flight)
        return flight->frame ? publish(importer, flight) : decode_flight(importer, flight);
    if (!connection->has_message)
        return connection_wait(connection, -1);
    if (importer->has_video && message->kind == MESSAGE_PACKET)
        return finish_video(importer);
    if (importer->has_joined && message->kind == MESSAGE_PACKET &&
        message->packet.kind == PACKET_FRAME)
        return take_frame(importer, &message->packet);

    enum media_result result = take_message(importer, message);
    connection_next(connection);
    return result;
}

enum media_result importer_run(struct importer *importer, struct connection *connection)
{
    enum media_result result = MEDIA_OK;

    importer->connection = connection;
    importer->has_joined = false;
    while (!result)
        result = step(importer);
    connection_close(connection);
    window_close(&importer->window, gpuring_cancel);
    video_decoder_close(&importer->decoder);
    importer->has_video = false;
    importer->decoded.kind = 0;
    show_state(importer, GPURING_SOURCE_RETRYING);
    return result;
}
