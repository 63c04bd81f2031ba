#include "media/history.h"

#include "media/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Pictures of later packets that can come out before a packet's own. */
#define MOST_OVERTAKERS 16

/* So many wait only while nothing can be decoded. */
#define MOST_WAITING 512

/* Another feed's writer is about to leave, when a camera gets a new source. Other failures may each
 * hold the camera up for a second. */
#define RETRY_IF_BUSY (250 * MILLISECOND)
#define QUIET_TRIES 4
#define RETRY (30 * SECOND)

/* A stream's time counts for a packet with no picture only if it lies so near to the others. */
#define NEARBY (60 * SECOND)

struct waiting_packet {
    STAILQ_ENTRY(waiting_packet) link;
    uint64_t serial;
    unsigned overtaken;
    bool saw_damage; /* in the pictures that overtook it */
    bool settled;    /* until then, its source time is the stream's own */
    struct gpuring_packet packet;
    uint8_t bytes[];
};

void history_init(struct history *history, struct media_context *context,
                  const struct history_options *options)
{
    *history = (struct history){.context = context, .options = *options};
    STAILQ_INIT(&history->waiting);
}

static void drop_first(struct history *history)
{
    struct waiting_packet *first = STAILQ_FIRST(&history->waiting);

    STAILQ_REMOVE_HEAD(&history->waiting, link);
    history->waiting_count--;
    free(first);
}

void history_close(struct history *history)
{
    while (history->waiting_count)
        drop_first(history);
    parameter_sets_free(&history->sets);
    history_leave_ring(history);
}

/* == Packets in == */

static void settle_without_picture(struct history *history, struct waiting_packet *waiting,
                                   bool is_spoilt)
{
    struct gpuring_packet *packet = &waiting->packet;
    double time_ns = (double)packet->source_time_ns + (double)history->offset_ns;
    double distance_ns = time_ns - (double)history->last_time_ns;

    if (packet->source_time_ns != GPURING_NO_TIME && distance_ns < NEARBY && distance_ns > -NEARBY)
        packet->source_time_ns += history->offset_ns;
    else
        packet->source_time_ns = history->last_time_ns;
    if (is_spoilt || packet->flags & GPURING_PACKET_BROKEN)
        packet->flags |= GPURING_PACKET_DAMAGED;
    /* A new decoder would make the same of a first packet as this one did. */
    if (packet->flags & GPURING_PACKET_DAMAGED && !(packet->flags & GPURING_PACKET_FIRST))
        packet->flags &= ~(uint32_t)GPURING_PACKET_KEY;
    packet->publish_time_ns = now_ns();
    packet->wall_time_ns = time_of_day_ns();
    packet->image = history->image;
    waiting->settled = true;
}

/* A decoder that was not interrupted has given every picture that it could. */
static void settle_all(struct history *history)
{
    struct waiting_packet *waiting;

    STAILQ_FOREACH(waiting, &history->waiting, link)
    {
        if (!waiting->settled)
            settle_without_picture(history, waiting,
                                   waiting->saw_damage || !media_interrupted(history->context));
    }
}

void history_add_header(struct history *history, const uint8_t *header, size_t size)
{
    if (size)
        parameter_sets_note(&history->sets, header, size);
}

bool history_start_stream(struct history *history, uint32_t codec, bool live)
{
    const struct history_options *options = &history->options;
    bool wanted =
        options->keep_ns == HISTORY_DEFAULT ? live || !options->only_if_live : options->keep_ns;

    settle_all(history);
    parameter_sets_free(&history->sets);
    history->sets.codec = wanted ? codec : 0;
    history->has_key = false;
    return history->sets.codec;
}

uint64_t history_add_packet(struct history *history, const struct gpuring_packet *packet)
{
    const uint8_t *data = packet->data;
    bool key = packet->flags & GPURING_PACKET_KEY || history->sets.codec == GPURING_CODEC_MJPEG;
    bool needs_sets = !parameter_sets_note(&history->sets, data, packet->size) && key;
    size_t place = needs_sets ? parameter_sets_place(&history->sets, data, packet->size) : 0;
    size_t added = needs_sets ? parameter_sets_write(&history->sets, NULL) : 0;

    if (!key && !history->has_key)
        return 0;
    struct waiting_packet *waiting = malloc(sizeof *waiting + packet->size + added);
    if (!waiting) {
        history->has_key = false;
        return 0;
    }
    *waiting = (struct waiting_packet){.serial = ++history->serial, .packet = *packet};
    memcpy(waiting->bytes, data, place);
    if (needs_sets)
        parameter_sets_write(&history->sets, waiting->bytes + place);
    memcpy(waiting->bytes + place + added, data + place, packet->size - place);
    waiting->packet.struct_size = sizeof *packet;
    waiting->packet.codec = history->sets.codec;
    waiting->packet.data = waiting->bytes;
    waiting->packet.size += added;
    waiting->packet.flags |=
        (key ? GPURING_PACKET_KEY : 0) | (history->has_key ? 0 : GPURING_PACKET_FIRST);
    history->has_key = true;

    STAILQ_INSERT_TAIL(&history->waiting, waiting, link);
    if (++history->waiting_count > MOST_WAITING) {
        drop_first(history);
        STAILQ_FIRST(&history->waiting)->packet.flags |= GPURING_PACKET_AFTER_LOSS;
    }
    return history->serial;
}

/* == Packets out == */

static void say_once(struct history *history, int error, const char *what, const char *why)
{
    if (error != history->said_error)
        media_say(history->context, MEDIA_EVENT, "%s: %s", what, why);
    history->said_error = error;
}

static void start_writer(struct history *history, struct gpuring *ring)
{
    bool is_default = history->options.keep_ns == HISTORY_DEFAULT;
    struct gpuring_packet_writer_options options = {.struct_size = sizeof options,
                                                    .keep_ns =
                                                        is_default ? 0 : history->options.keep_ns,
                                                    .max_size = history->options.max_size};
    struct gpuring_status status = {.struct_size = sizeof status};

    /* A stage may be hiding something that the packets would show. */
    if (gpuring_get_status(ring, &status) || (is_default && status.stages)) {
        history->next_try_ns = INT64_MAX;
        return;
    }
    int error = gpuring_packet_writer_new(ring, &options, &history->writer);
    history->next_try_ns = !error ? 0 : now_ns() + (error == -EBUSY ? RETRY_IF_BUSY : RETRY);
    history->busy_tries = error == -EBUSY ? history->busy_tries + 1 : 0;
    if (error && (error != -EBUSY || history->busy_tries > QUIET_TRIES))
        say_once(history, error, "keeping no history", gpuring_error());
}

void history_leave_ring(struct history *history)
{
    gpuring_packet_writer_free(history->writer);
    history->writer = NULL;
    history->ring_id = 0;
    history->next_try_ns = 0;
}

void history_follow_ring(struct history *history, struct gpuring *ring, uint64_t ring_id)
{
    if (ring_id != history->ring_id || !history->sets.codec)
        history_leave_ring(history);
    history->ring_id = ring_id;
    if (!history->sets.codec && history->options.keep_ns > 0)
        say_once(history, -ENOTSUP, "keeping no history", "that takes H.264, HEVC or MJPEG");
    if (history->sets.codec && !history->writer && now_ns() >= history->next_try_ns)
        start_writer(history, ring);
}

static void write_settled(struct history *history)
{
    struct waiting_packet *first;

    while ((first = STAILQ_FIRST(&history->waiting)) && first->settled) {
        /* A stream that gave no picture at all has no size. */
        int error = history->writer && history->image.width
                        ? gpuring_write_packet(history->writer, &first->packet)
                        : 0;
        if (error)
            say_once(history, error, "leaving packets out", gpuring_error());
        drop_first(history);
    }
}

static void settle_with_picture(struct history *history, struct waiting_packet *waiting,
                                const struct gpuring_packet *frame)
{
    struct gpuring_packet coded = waiting->packet, *packet = &waiting->packet;

    if (coded.source_time_ns != GPURING_NO_TIME)
        history->offset_ns =
            (int64_t)((uint64_t)history->last_time_ns - (uint64_t)coded.source_time_ns);
    *packet = *frame;
    packet->struct_size = coded.struct_size;
    packet->codec = coded.codec;
    packet->data = coded.data;
    packet->size = coded.size;
    packet->flags |= coded.flags | GPURING_PACKET_DECODED;
    packet->source_time_ns = history->last_time_ns;
    packet->wall_time_ns = time_of_day_ns() - (now_ns() - frame->publish_time_ns);
    waiting->settled = true;
}

void history_add_picture(struct history *history, struct packet_mark mark,
                         const struct gpuring_packet *frame)
{
    struct waiting_packet *waiting;

    if (!mark.serial)
        return;
    int64_t previous_ns = history->image.width ? history->last_time_ns : INT64_MIN;
    history->image = frame->image;
    history->last_time_ns =
        frame->source_time_ns == GPURING_NO_TIME ? now_ns() : frame->source_time_ns;
    STAILQ_FOREACH(waiting, &history->waiting, link)
    {
        if (waiting->serial == mark.serial && !waiting->settled)
            settle_with_picture(history, waiting, frame);
    }
    /* A packet may also give no picture as a second field, or while a decoder recovers. */
    bool is_spoilt = mark.after_gap || frame->flags & GPURING_PACKET_DAMAGED;
    for (waiting = STAILQ_FIRST(&history->waiting); waiting && waiting->serial < mark.serial;
         waiting = STAILQ_NEXT(waiting, link)) {
        bool may_yet_come = mark.reorders && !mark.key && ++waiting->overtaken <= MOST_OVERTAKERS &&
                            !(waiting->packet.flags & GPURING_PACKET_BROKEN);

        waiting->saw_damage |= is_spoilt;
        if (waiting->settled || may_yet_come)
            continue;
        settle_without_picture(history, waiting, waiting->saw_damage);
        /* If the stream's clock has just been overruled, its own time would reorder the packets. */
        if (!mark.reorders)
            waiting->packet.source_time_ns =
                MIN(MAX(waiting->packet.source_time_ns, previous_ns), history->last_time_ns);
    }
    write_settled(history);
}

void history_end_stream(struct history *history)
{
    settle_all(history);
    write_settled(history);
}
