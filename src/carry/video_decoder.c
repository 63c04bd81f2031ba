#include "carry/video_decoder.h"

#include "media/decode_gpu.h"

#include <sys/param.h>

#define MAX_PIXELS (UINT64_C(16384) * 16384)
#define MOST_KEPT (UINT64_C(1) << 30) /* bytes */

void video_decoding_close(struct video_decoding *decoding)
{
    gpu_close(decoding->gpu);
    decoding->gpu = NULL;
}

static bool is_key(const struct packet_copy *copy)
{
    return copy->video.flags & GPURING_PACKET_KEY;
}

static bool is_wanted(const struct packet_copy *copy)
{
    return copy->video.flags & VIDEO_SHOWN && !copy->is_done;
}

/* == The codec == */

static void close_codec(struct video_decoder *decoder)
{
    if (decoder->codec)
        decoder->shared->ffmpeg->close_decoder(decoder->codec);
    decoder->codec = NULL;
    decoder->pictured = NULL;
    decoder->is_draining = decoder->is_hurried = false;
}

/* H.264 and HEVC give the same pixels everywhere. JPEG does so only where it was first decoded. */
static enum decode_choice choose_place(const struct video_decoder *decoder,
                                       const struct video_fields *video)
{
    const struct ring_options *given = decoder->shared->ring;
    bool to_host = given->memory == MEMORY_AUTO ? decoder->shape.on_host && !given->gpu
                                                : given->memory == MEMORY_HOST;
    bool prefers_cpu = video->codec == GPURING_CODEC_MJPEG ? video->flags & VIDEO_BY_CPU : to_host;

    return decoder->shared->choice == DECODE_AUTO && prefers_cpu ? DECODE_CPU
                                                                 : decoder->shared->choice;
}

static enum media_result open_codec(struct video_decoder *decoder, const struct video_fields *video)
{
    struct video_decoding *shared = decoder->shared;
    enum decode_choice place = choose_place(decoder, video);
    struct packet_format format = {.context = shared->context,
                                   .spec = &decoder->spec,
                                   .name = decoder->shape.name,
                                   .codec = gpuring_codec_name(video->codec),
                                   .is_video = video->codec != GPURING_CODEC_MJPEG,
                                   .reorders = decoder->packets.last->video.flags & VIDEO_REORDERS,
                                   .max_pixels = MAX_PIXELS};
    struct ffmpeg_problem problem;

    if (!format.codec)
        return media_fail(shared->context, "the video of ring '%s' needs a newer gpuring",
                          format.name);
    if (!shared->ffmpeg && !(shared->ffmpeg = ffmpeg_module_load(&problem)))
        return media_fail(shared->context, "cannot decode the video of ring '%s': %s", format.name,
                          problem.text);
    if (place != DECODE_CPU && !shared->has_sought_gpu) {
        shared->has_sought_gpu = true;
        if (decode_gpu_open(shared->context, place, shared->ring->gpu, &shared->gpu))
            return MEDIA_ERROR;
    }
    decoder->spec = (struct source_spec){.decode = place, .gpu = shared->gpu};
    return shared->ffmpeg->open_decoder(&format, &decoder->codec);
}

void video_decoder_close(struct video_decoder *decoder)
{
    close_codec(decoder);
    packet_list_free(&decoder->packets);
    *decoder = (struct video_decoder){.shared = decoder->shared};
}

/* == Packets in == */

void video_decoder_end(struct video_decoder *decoder)
{
    decoder->last_serial = 0;
}

enum media_result video_decoder_add(struct video_decoder *decoder, struct packet *packet,
                                    uint64_t time)
{
    struct packet_list *packets = &decoder->packets;
    const struct video_fields *video = &packet->video;
    uint64_t last = decoder->last_serial;

    if (last && video_is_repeat(video->serial, last) && !(video->flags & VIDEO_SHOWN))
        return MEDIA_OK;
    if (packets->size > MOST_KEPT) {
        close_codec(decoder);
        packet_list_drop_before(packets, decoder->unfed = NULL);
    }

    bool is_start = !last || video->serial != last + 1 || video->flags & GPURING_PACKET_FIRST ||
                    !packets->last || packets->last->video.codec != video->codec;
    struct packet_copy *copy = packet_list_insert(packets, packets->last, packet);
    if (!copy)
        return media_fail(decoder->shared->context, "out of memory");
    if (decoder->is_hurried && !is_start)
        close_codec(decoder);
    decoder->is_hurried = false;
    copy->time = time;
    copy->is_start = is_start;
    decoder->last_serial = video->serial;
    decoder->shape = packet->ring;
    if (!decoder->unfed)
        decoder->unfed = copy;
    return MEDIA_OK;
}

/* For a new codec: the last key frame that the first frame which is wanted can be decoded from. A
 * frame that follows its key frame, and is shown before it, needs the one before. */
static struct packet_copy *find_start(const struct video_decoder *decoder)
{
    struct packet_copy *copy = decoder->unfed->is_start ? decoder->unfed : decoder->packets.first;
    struct packet_copy *key = NULL, *key_before = NULL;

    for (; copy; copy = copy->next) {
        if (copy->is_start)
            key = key_before = NULL;
        if (is_key(copy)) {
            key_before = key;
            key = copy;
        }
        if (key && is_wanted(copy))
            return key_before && copy->video.flags & VIDEO_REORDERS ? key_before : key;
    }
    return NULL;
}

static enum media_result send_unfed(struct video_decoder *decoder, struct packet *room)
{
    struct packet_copy *copy = decoder->unfed;

    packet_of_copy(copy, room);
    decoder->unfed = copy->next;
    if (copy->video.desc.content == GPURING_IMAGE)
        decoder->spec.output_format = copy->video.desc.image.format;

    /* The time is only a label, by which the picture leads back to its packet. */
    struct coded_packet coded = {room->part->data, room->part->used,
                                 (int64_t)(copy->video.serial & INT64_MAX)};
    return decoder->shared->ffmpeg->send_packet(decoder->codec, &coded);
}

/* Gives MEDIA_TIMEOUT, with no message, if it needs more packets. */
static enum media_result feed(struct video_decoder *decoder, bool must, struct packet *room)
{
    const struct packet_copy *unfed = decoder->unfed;

    if (decoder->codec && (unfed ? unfed->is_start : must || !decoder->last_serial)) {
        decoder->is_draining = true;
        decoder->is_hurried = !unfed && decoder->last_serial;
        return decoder->shared->ffmpeg->send_packet(decoder->codec, NULL);
    }
    if (!unfed)
        return MEDIA_TIMEOUT;
    if (!decoder->codec) {
        struct packet_copy *start = find_start(decoder);

        if (!start)
            return MEDIA_TIMEOUT;
        packet_list_drop_before(&decoder->packets, decoder->unfed = start);

        enum media_result result = open_codec(decoder, &start->video);
        if (result)
            return result;
    }
    return send_unfed(decoder, room);
}

/* == Pictures out == */

static void complain(struct video_decoder *decoder, const char *problem)
{
    if (!decoder->has_complained)
        media_say(decoder->shared->context, MEDIA_EVENT, "a frame of ring '%s' %s",
                  decoder->shape.name, problem);
    decoder->has_complained = true;
}

/* Pictures come in the order of showing, so none that follows a key frame's needs an earlier
 * packet.
 */
static void take_picture(struct video_decoder *decoder, const struct decoded *decoded)
{
    struct packet_copy *copy = decoder->unfed ? decoder->unfed->previous : decoder->packets.last;

    while (copy && (int64_t)(copy->video.serial & INT64_MAX) != decoded->time_ns)
        copy = copy->previous;
    if (copy && is_key(copy)) {
        for (const struct packet_copy *old = copy->previous; old; old = old->previous) {
            if (is_wanted(old))
                complain(decoder, "cannot be decoded, and counts as dropped");
        }
        packet_list_drop_before(&decoder->packets, copy);
    }
    decoder->picture = decoded->picture;
    decoder->pictured = copy && is_wanted(copy) ? copy : NULL;
}

/* A picture that fails may be one that readers never saw. Gives whether there was one. */
static bool receive(struct video_decoder *decoder)
{
    struct decoded decoded;
    enum media_result result = decoder->shared->ffmpeg->receive_decoded(decoder->codec, &decoded);

    if (!result && decoded.picture.size)
        take_picture(decoder, &decoded);
    else if (decoder->is_draining)
        close_codec(decoder);
    return !result && decoded.picture.size;
}

/* In the order of decoding, a tally's drops may be ahead of those in the order of showing. */
static void settle_drops(struct video_decoder *decoder, struct packet *packet)
{
    struct tally *tally = &packet->tally;

    if (packet->video.flags & VIDEO_REORDERS && tally->lineage == decoder->tally.lineage &&
        tally->published == decoder->tally.published + 1)
        tally->dropped = decoder->tally.dropped + packet->gap.dropped;
    decoder->tally = *tally;
}

static enum media_result give_frame(struct video_decoder *decoder, struct packet *packet)
{
    struct picture *picture = &decoder->picture;
    const struct gpuring_image *own = &picture->desc.image, *was = &packet->video.desc.image;

    packet_of_copy(decoder->pictured, packet);
    decoder->pictured->is_done = true;
    decoder->pictured = NULL;
    if (was->format == own->format && was->width == own->width && was->height == own->height)
        picture->desc = packet->video.desc;
    else
        complain(decoder, "decodes to another size or format than it first had");
    if (media_check(decoder->shared->context, picture_pack(picture, own->format)))
        return MEDIA_ERROR;
    settle_drops(decoder, packet);
    packet->kind = PACKET_FRAME;
    packet->decoder = decoder;
    packet->part[0] = (struct packet_part){.desc = picture->desc, .used = picture->size};
    return MEDIA_OK;
}

enum media_result video_decoder_next(struct video_decoder *decoder, uint64_t until, bool must,
                                     struct packet *packet)
{
    enum media_result result = MEDIA_OK;

    while (!result && !decoder->pictured) {
        if (media_interrupted(decoder->shared->context))
            result = MEDIA_END;
        else if (!decoder->codec || !receive(decoder))
            result = feed(decoder, must, packet);
    }
    packet->kind = 0;
    if (result)
        return result == MEDIA_TIMEOUT ? MEDIA_OK : result;
    return decoder->pictured->time <= until ? give_frame(decoder, packet) : MEDIA_OK;
}

enum media_result video_decoder_read(struct video_decoder *decoder, uint8_t *target)
{
    decoder->picture.bytes = target;
    return decoder->shared->ffmpeg->read_decoded(decoder->codec, &decoder->picture);
}
