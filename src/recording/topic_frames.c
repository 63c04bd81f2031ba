#include "recording/topic_frames.h"

#include "recording/codec_names.h"
#include "recording/ros_depth.h"
#include "recording/ros_image.h"
#include "recording/video_frames.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#define LONGEST_QUOTE 48
#define MOST_HEADERS (1 << 20) /* in bytes; earlier ones are forgotten */

/* A compressed message, as far as its picture needs it. */
struct coded {
    struct ros_image message;
    struct depth_coding depth;
};

static uint64_t uncounted(const struct topic *topic)
{
    return topic->messages - topic->frames - topic->dropped;
}

static enum media_result pass_over(struct topic_frames *frames, struct topic *topic,
                                   const char *reason)
{
    if (!frames->is_quiet)
        topic_say_why(frames->topics, topic, reason);
    return media_interrupted(frames->topics->context) ? MEDIA_END : MEDIA_OK;
}

static enum media_result pass_over_named(struct topic_frames *frames, struct topic *topic,
                                         const char *reason, struct slice name)
{
    return pass_over(frames, topic,
                     text_format("%s '%.*s'", reason, (int)MIN(name.size, LONGEST_QUOTE),
                                 name.size ? (const char *)name.data : "")
                         .chars);
}

/* == Packets == */

static struct packet *begin_packet(struct topic_frames *frames, struct topic *topic,
                                   enum packet_kind kind, uint64_t dropped)
{
    struct packet *packet = frames->packet;

    memset(packet, 0, offsetof(struct packet, part));
    packet->kind = (uint16_t)kind;
    memcpy(packet->ring.name, topic->ring, sizeof topic->ring);
    packet->time_ns = (int64_t)frames->log_time;
    packet->gap.dropped = dropped;
    topic->dropped += dropped;
    return packet;
}

/* The packet has its part already. */
static enum media_result give_frame(struct topic_frames *frames, struct topic *topic,
                                    const struct decoded *facts)
{
    enum media_result result = topic_take_ring(frames->topics, topic);

    if (result || topic->lacks_ring)
        return result;
    if (!uncounted(topic))
        topic->messages++; /* one of them had two frames */

    struct packet *packet =
        begin_packet(frames, topic, PACKET_FRAME, MIN(facts->missed, uncounted(topic) - 1));
    packet->ring.slot_size = packet->part->used;
    packet->sequence = packet->facts.source_number = topic->frames++ + topic->dropped;
    packet->facts.source_time_ns = facts->time_ns ? facts->time_ns : GPURING_NO_TIME;
    packet->facts.capture_time_ns = facts->time_ns;
    packet->facts.capture_clock = facts->time_ns ? GPURING_CLOCK_DRIVER : GPURING_CLOCK_NONE;
    packet->facts.damaged = facts->damaged;
    topic->has_frames = true;
    return frames->on_packet(frames->user);
}

/* For a message that stands alone: every earlier one that gave no frame is dropped. */
static struct decoded facts_of(const struct ros_image *message)
{
    return (struct decoded){.time_ns = message->stamp_ns, .missed = UINT64_MAX};
}

static enum media_result give_raw(struct topic_frames *frames, struct topic *topic,
                                  const struct ros_image *image)
{
    struct decoded facts = facts_of(image);
    int error = ros_image_to_part(image, frames->packet->part, &frames->converted);

    if (!image->width || !image->height)
        return pass_over(frames, topic, "it has no pixels");
    if (error == -ENOTSUP)
        return pass_over_named(frames, topic, "rings lack the encoding", image->encoding);
    if (error == -ENOMEM)
        return media_fail(frames->topics->context, "out of memory");
    return error ? pass_over(frames, topic, "its sizes disagree")
                 : give_frame(frames, topic, &facts);
}

static enum media_result give_depth(struct topic_frames *frames, struct topic *topic,
                                    struct coded *coded)
{
    const char *problem = coded->depth.is_inverse
                              ? depth_to_metres(&coded->message, &coded->depth, &frames->converted)
                              : NULL;

    return problem ? pass_over(frames, topic, problem) : give_raw(frames, topic, &coded->message);
}

/* == Decoding == */

/* A mosaic is compressed as a gray picture, under a format such as "bayer_rggb8; png compressed".
 */
static void restore_mosaic(struct picture *picture, struct slice format)
{
    const uint8_t *end = format.size ? memchr(format.data, ';', format.size) : NULL;
    uint32_t own = picture->desc.image.format;
    uint32_t was =
        end ? ros_image_format((struct slice){format.data, (size_t)(end - format.data)}) : 0;
    struct picture mosaic = *picture;

    if ((own == GPURING_GRAY8 || own == GPURING_GRAY16) && was &&
        strstr(gpuring_format_name(was), "bayer") && picture_pack(&mosaic, was) >= 0 &&
        mosaic.size == picture->size)
        *picture = mosaic;
}

/* A still has its message, and a video's frame has none. */
static enum media_result give_decoded(struct topic_frames *frames, struct topic *topic,
                                      struct decoded *decoded, struct coded *still)
{
    struct picture *picture = &decoded->picture;

    frames->decoded.size = 0;
    picture->bytes = buffer_extend(&frames->decoded, picture->size);
    if (!picture->bytes)
        return media_fail(frames->topics->context, "out of memory");
    if (frames->ffmpeg->read_decoded(topic->decoder, picture))
        return MEDIA_ERROR;
    if (still && still->depth.is_inverse) {
        still->message.width = picture->desc.image.width;
        still->message.height = picture->desc.image.height;
        still->message.data = buffer_slice(&frames->decoded);
        return give_depth(frames, topic, still);
    }
    if (still) {
        restore_mosaic(picture, still->message.encoding);
        decoded->missed = facts_of(&still->message).missed;
    }
    *frames->packet->part =
        (struct packet_part){.desc = picture->desc, .used = picture->size, .data = picture->bytes};
    return give_frame(frames, topic, decoded);
}

/* What a decoder cannot do costs a frame, and is no failure of the replay. */
static enum media_result give_all_decoded(struct topic_frames *frames, struct topic *topic,
                                          struct coded *still)
{
    enum media_result result = MEDIA_OK;

    while (!result) {
        struct decoded decoded;
        enum media_result decoding = frames->ffmpeg->receive_decoded(topic->decoder, &decoded);

        if (decoding == MEDIA_ERROR)
            return pass_over(frames, topic, frames->topics->context->message);
        if (decoding || !decoded.picture.size)
            break;
        result = give_decoded(frames, topic, &decoded, still);
    }
    return result;
}

static void close_decoder(struct topic_frames *frames, struct topic *topic)
{
    if (topic->decoder)
        frames->ffmpeg->close_decoder(topic->decoder);
    topic->decoder = NULL;
    topic->codec = NULL;
    buffer_free(&topic->headers);
}

static enum media_result drain(struct topic_frames *frames, struct topic *topic)
{
    enum media_result result = MEDIA_OK;

    if (topic->decoder && frames->ffmpeg->send_packet(topic->decoder, NULL) == MEDIA_OK)
        result = give_all_decoded(frames, topic, NULL);
    close_decoder(frames, topic);
    return result;
}

static enum media_result open_decoder(struct topic_frames *frames, struct topic *topic,
                                      struct codec codec)
{
    struct packet_format format = {.context = frames->topics->context,
                                   .spec = &frames->spec,
                                   .name = topic->name,
                                   .codec = codec.name,
                                   .is_video = codec.is_video,
                                   .is_quiet = topic->has_frames,
                                   .max_pixels = frames->max_pixels};
    struct ffmpeg_problem problem;
    enum media_result result = drain(frames, topic);

    if (result)
        return result;
    topic->codec = codec.name;
    if (!frames->ffmpeg)
        frames->ffmpeg = ffmpeg_module_load(&problem);
    if (!frames->ffmpeg)
        return pass_over(frames, topic, problem.text);
    return frames->ffmpeg->open_decoder(&format, &topic->decoder)
               ? pass_over(frames, topic, format.context->message)
               : MEDIA_OK;
}

static enum media_result decode_one(struct topic_frames *frames, struct topic *topic,
                                    struct coded_packet packet, struct coded *still)
{
    if (!topic->decoder)
        return MEDIA_OK;
    if (frames->ffmpeg->send_packet(topic->decoder, &packet))
        return pass_over(frames, topic, frames->topics->context->message);
    return give_all_decoded(frames, topic, still);
}

/* A message of headers alone is no frame, and so no drop. They go in front of the next one. */
static enum media_result decode_video(struct topic_frames *frames, struct topic *topic,
                                      const struct ros_image *message)
{
    struct buffer *headers = &topic->headers;
    struct slice rest = message->data;
    enum media_result result = MEDIA_OK;

    do {
        struct slice frame = {rest.data, video_first_frame(topic->codec, rest)};

        if (rest.size && !frame.size) {
            topic->messages -= rest.size == message->data.size;
            if (headers->size > MOST_HEADERS)
                headers->size = 0;
            put_bytes(headers, rest);
            break;
        }
        rest = (struct slice){rest.data + frame.size, rest.size - frame.size};
        if (headers->size && frame.size) {
            put_bytes(headers, frame);
            frame = buffer_slice(headers);
            headers->size = 0;
        }
        result = decode_one(frames, topic,
                            (struct coded_packet){frame.data, frame.size, message->stamp_ns}, NULL);
    } while (!result && rest.size);
    return headers->failed ? media_fail(frames->topics->context, "out of memory") : result;
}

static enum media_result decode(struct topic_frames *frames, struct topic *topic,
                                struct coded *coded)
{
    const struct ros_image *message = &coded->message;
    struct coded_packet packet = {message->data.data, message->data.size, message->stamp_ns};
    struct codec codec = codec_of(message);
    enum media_result result = MEDIA_OK;

    if (!codec.name)
        return pass_over_named(frames, topic, "gpuring cannot decode its data, in the format",
                               message->encoding);
    if (codec.name != topic->codec)
        result = open_decoder(frames, topic, codec);
    if (result)
        return result;
    return codec.is_video ? decode_video(frames, topic, message)
                          : decode_one(frames, topic, packet, coded);
}

/* == The calls == */

enum media_result topic_frames_take(struct topic_frames *frames, const struct message *message)
{
    struct message_format format = message->channel->format;
    struct topic *topic = message->channel->topic;
    struct coded coded;

    topic->messages++;
    frames->log_time = message->log_time;
    if (!ros_parse(format, message->data, &coded.message)) {
        /* The frames that are predicted from it are then marked. */
        if (topic->decoder)
            frames->ffmpeg->send_packet(topic->decoder, &(struct coded_packet){0});
        return pass_over(frames, topic, "its message is damaged");
    }
    if (format.type->content == CONTENT_RAW)
        return give_raw(frames, topic, &coded.message);
    if (!depth_take_header(&coded.message, &coded.depth) || !coded.depth.is_rvl)
        return decode(frames, topic, &coded);

    const char *problem = depth_decode_rvl(&coded.message, frames->max_pixels, &frames->decoded);
    return problem ? pass_over(frames, topic, problem) : give_depth(frames, topic, &coded);
}

enum media_result topic_frames_flush(struct topic_frames *frames, enum packet_ending ending)
{
    enum media_result result = MEDIA_OK;

    for (struct topic *topic = frames->topics->first; !result && topic; topic = topic->next) {
        if (topic->headers.size && !topic->has_frames && !topic->messages)
            pass_over(frames, topic, "its video has headers and no frame");
        result = drain(frames, topic);
        if (result || !uncounted(topic))
            continue;
        result = pass_over(frames, topic, "its video has no key frame to start from");
        if (!result && topic->frames) {
            begin_packet(frames, topic, PACKET_ENDING, uncounted(topic))->ending = ending;
            result = frames->on_packet(frames->user);
        }
    }
    return result;
}

void topic_frames_reset(struct topic_frames *frames)
{
    for (struct topic *topic = frames->topics->first; topic; topic = topic->next) {
        close_decoder(frames, topic);
        topic->messages = topic->frames = topic->dropped = 0;
    }
    buffer_free(&frames->decoded);
    buffer_free(&frames->converted);
}
