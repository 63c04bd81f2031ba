#include "media/ffmpeg/still.h"

#include <ctype.h>
#include <gpuring.h>
#include <libavutil/intreadwrite.h>
#include <stdlib.h>
#include <string.h>

#define JPEG_APP1 0xe1
#define JPEG_APP2 0xe2
#define JPEG_START_OF_SCAN 0xda
#define PNG_SIGNATURE_SIZE 8
#define PNG_CHUNK_FRAME 12 /* its length, its type and its checksum */
#define LONGEST_NETPBM_HEADER 4096

/* The first place where some bytes lie in a JPEG's segments of one kind, with at least `after`
 * more bytes behind them; or NULL. */
static const uint8_t *find_in_jpeg(const AVPacket *packet, uint8_t marker, const char *bytes,
                                   size_t size, size_t after)
{
    const uint8_t *data = packet->data;

    for (int at = 2; at + 4 <= packet->size && data[at] == 0xff;) {
        size_t length = FFMIN(AV_RB16(data + at + 2), packet->size - at - 2);
        const uint8_t *found = data[at + 1] == marker && length > after
                                   ? memmem(data + at + 2, length - after, bytes, size)
                                   : NULL;
        if (found || data[at + 1] == JPEG_START_OF_SCAN)
            return found;
        at += 2 + (int)length;
    }
    return NULL;
}

/* The count in a Multi-Picture Format index (tag 0xb001, in either byte order), or 0. */
static uint32_t images_in_photo(const AVPacket *packet)
{
    const uint8_t *tag = find_in_jpeg(packet, JPEG_APP2, "\x01\xb0\4\0\1\0\0\0", 8, 4);

    if (tag)
        return AV_RL32(tag + 8);
    tag = find_in_jpeg(packet, JPEG_APP2, "\xb0\x01\0\4\0\0\0\1", 8, 4);
    return tag ? AV_RB32(tag + 8) : 0;
}

static bool has_video_attached(const AVPacket *packet)
{
    return find_in_jpeg(packet, JPEG_APP1, "MotionPhoto", strlen("MotionPhoto"), 0) ||
           find_in_jpeg(packet, JPEG_APP1, "MicroVideo", strlen("MicroVideo"), 0);
}

bool still_is_attachment(uint32_t *to_come, const AVPacket *packet)
{
    uint32_t images = images_in_photo(packet);

    if (has_video_attached(packet)) {
        *to_come = UINT32_MAX;
    } else if (images) {
        *to_come = images - 1;
    } else if (*to_come) {
        --*to_come;
        return true;
    }
    return false;
}

/* The largest sample that a PGM, PPM or PAM header allows, or 0. */
static unsigned long netpbm_maxval(const AVPacket *packet)
{
    char header[LONGEST_NETPBM_HEADER] = "";
    unsigned long number = 0;

    memcpy(header, packet->data, FFMIN((size_t)packet->size, sizeof header - 1));
    if (header[1] == '7') {
        const char *line = strstr(header, "\nMAXVAL");
        return line ? strtoul(line + strlen("\nMAXVAL"), NULL, 10) : 0;
    }

    char *at = header + 2;
    for (int field = 0; field < 3; field++) { /* after the width and the height */
        while (isspace((unsigned char)*at) || *at == '#')
            at += *at == '#' ? strcspn(at, "\r\n") : 1;
        number = strtoul(at, &at, 10);
    }
    return number;
}

unsigned still_rescaled_from(enum AVCodecID codec, const AVPacket *packet)
{
    if (codec != AV_CODEC_ID_PGM && codec != AV_CODEC_ID_PPM && codec != AV_CODEC_ID_PAM)
        return 0;
    unsigned long maxval = netpbm_maxval(packet);
    return maxval == UINT8_MAX || maxval >= UINT16_MAX ? 0 : (unsigned)maxval;
}

static uint8_t png_orientation(const AVPacket *packet)
{
    for (int64_t at = PNG_SIGNATURE_SIZE; at + PNG_CHUNK_FRAME <= packet->size;) {
        const uint8_t *chunk = packet->data + at;

        at += PNG_CHUNK_FRAME + (int64_t)AV_RB32(chunk);
        if (at <= packet->size && !memcmp(chunk + 4, "eXIf", 4))
            return tiff_read_facts(chunk + 8, AV_RB32(chunk)).orientation;
    }
    return GPURING_ORIENTATION_UNKNOWN;
}

struct tiff_facts still_facts(enum AVCodecID codec, const AVPacket *packet)
{
    if (codec == AV_CODEC_ID_TIFF)
        return tiff_read_facts(packet->data, (size_t)packet->size);
    return (struct tiff_facts){.orientation =
                                   codec == AV_CODEC_ID_PNG ? png_orientation(packet) : 0};
}

static bool is_not_negative(const uint8_t *sample, int depth, bool big_endian)
{
    return !(sample[big_endian || depth <= 8 ? 0 : 1] & 0x80);
}

/* Floats of one sign are ordered as their bits are. Lossy coding overshoots a little, so the
 * bounds are -0.01 and 1.01. */
static bool is_in_unit_range(const uint8_t *sample, int depth, bool big_endian)
{
    if (depth == 16) {
        unsigned bits = big_endian ? AV_RB16(sample) : AV_RL16(sample);
        return bits <= 0x3c0a || (bits >= 0x8000 && bits <= 0xa11f);
    }
    uint32_t bits = big_endian ? AV_RB32(sample) : AV_RL32(sample);
    return bits <= 0x3f8147ae || (bits >= 0x80000000 && bits <= 0xbc23d70a);
}

static bool all_samples(const AVFrame *frame, bool (*test)(const uint8_t *, int, bool))
{
    const AVPixFmtDescriptor *format = av_pix_fmt_desc_get(frame->format);

    for (int i = 0; i < format->nb_components; i++) {
        const AVComponentDescriptor *component = &format->comp[i];

        for (ptrdiff_t row = 0; row < frame->height; row++) {
            const uint8_t *sample = frame->data[component->plane] + component->offset +
                                    row * frame->linesize[component->plane];

            for (int column = 0; column < frame->width; column++, sample += component->step) {
                if (!test(sample, component->depth, format->flags & AV_PIX_FMT_FLAG_BE))
                    return false;
            }
        }
    }
    return true;
}

const char *still_unfit_samples(const AVFrame *frame, enum sample_kind kind)
{
    const AVPixFmtDescriptor *format = av_pix_fmt_desc_get(frame->format);
    bool has_floats = format && format->flags & AV_PIX_FMT_FLAG_FLOAT;

    if (kind && has_floats != (kind == SAMPLES_FLOAT))
        return has_floats ? STILL_UNREAD_INTEGERS : STILL_UNREAD_FLOATS;
    if (has_floats && !sws_isSupportedInput(frame->format))
        return STILL_UNREAD_FLOATS;
    if (has_floats && !all_samples(frame, is_in_unit_range))
        return "floating-point samples outside 0 to 1, which would be clipped";
    if (kind == SAMPLES_SIGNED && format && format->comp[0].depth >= 8 &&
        !all_samples(frame, is_not_negative))
        return "negative samples, which no pixel format holds";
    return NULL;
}
