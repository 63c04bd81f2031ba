#include "media/annex_b.h"

#include <gpuring_packets.h>
#include <stdlib.h>
#include <string.h>

#define HEVC_BROKEN_LINK 16
#define HEVC_CLEAN_RANDOM_ACCESS 21

static const uint8_t start_code[] = {0, 0, 0, 1};

enum unit_kind { VIDEO_SET, SEQUENCE_SET, PICTURE_SET, DELIMITER, LEADING_SEI, SLICE, OTHER_UNIT };

/* Gives the first byte after the next start code, or end. */
static const uint8_t *next_unit(const uint8_t *from, const uint8_t *end)
{
    const uint8_t *code = from < end ? memmem(from, (size_t)(end - from), start_code + 1, 3) : NULL;

    return code ? code + 3 : end;
}

static size_t unit_size(const uint8_t *unit, const uint8_t *end)
{
    const uint8_t *last = next_unit(unit, end);

    if (last < end)
        last -= 3;
    while (last > unit && !last[-1])
        last--;
    return (size_t)(last - unit);
}

static enum unit_kind kind_of(uint32_t codec, const uint8_t *unit)
{
    unsigned type = codec == GPURING_CODEC_H264 ? *unit & 31 : *unit >> 1 & 63;

    if (type == (codec == GPURING_CODEC_H264 ? 6 : 39))
        return LEADING_SEI;
    if (codec == GPURING_CODEC_H264)
        return type >= 1 && type <= 5 ? SLICE : type >= 7 && type <= 9 ? type - 6 : OTHER_UNIT;
    return type < 32 ? SLICE : type <= 35 ? type - 32 : OTHER_UNIT;
}

/* An Exp-Golomb number below 256 that starts at a byte. */
static unsigned number_at(const uint8_t *unit, size_t size, size_t offset)
{
    uint32_t bits = 0;

    for (size_t i = offset; i < offset + 4; i++)
        bits = bits << 8 | (i < size ? unit[i] : 0);
    int zeros = __builtin_clz(bits | 1 << 23);
    return ((bits >> (31 - 2 * zeros)) - 1) & 255;
}

/* HEVC's other ids lie deep inside, and no camera has two of those sets. */
static unsigned id_of(uint32_t codec, enum unit_kind kind, const uint8_t *unit, size_t size)
{
    if (codec == GPURING_CODEC_H264)
        return number_at(unit, size, kind == SEQUENCE_SET ? 4 : 1);
    return kind == PICTURE_SET ? number_at(unit, size, 2) : 0;
}

static void keep(struct parameter_sets *known, unsigned key, const uint8_t *unit, size_t size)
{
    struct parameter_set *set = known->sets, *end = set + known->count;

    while (set < end && set->key < key)
        set++;
    bool is_new = set == end || set->key != key;
    if (!size || size > MAX_PARAMETER_SET_SIZE || (is_new && known->count == MAX_PARAMETER_SETS))
        return;
    uint8_t *bytes = realloc(is_new ? NULL : set->bytes, size);
    if (!bytes)
        return;
    if (is_new) {
        memmove(set + 1, set, (size_t)(end - set) * sizeof *set);
        known->count++;
    }
    *set = (struct parameter_set){key, size, memcpy(bytes, unit, size)};
}

bool parameter_sets_note(struct parameter_sets *known, const uint8_t *packet, size_t size)
{
    const uint8_t *end = packet + size;
    unsigned found = 0;

    if (known->codec == GPURING_CODEC_MJPEG)
        return true;
    for (const uint8_t *unit = next_unit(packet, end); unit < end; unit = next_unit(unit, end)) {
        enum unit_kind kind = kind_of(known->codec, unit);

        if (kind == SLICE)
            break;
        if (kind > PICTURE_SET)
            continue;
        size_t length = unit_size(unit, end);
        keep(known, kind << 8 | id_of(known->codec, kind, unit, length), unit, length);
        found++;
    }
    return found >= known->count;
}

size_t parameter_sets_write(const struct parameter_sets *known, uint8_t *target)
{
    size_t size = 0;

    for (const struct parameter_set *set = known->sets; set < known->sets + known->count; set++) {
        if (target)
            memcpy(mempcpy(target + size, start_code, sizeof start_code), set->bytes, set->size);
        size += sizeof start_code + set->size;
    }
    return size;
}

size_t parameter_sets_place(const struct parameter_sets *known, const uint8_t *packet, size_t size)
{
    const uint8_t *end = packet + size, *unit = next_unit(packet, end);

    if (unit == end || kind_of(known->codec, unit) != DELIMITER)
        return 0;
    return (size_t)(unit - packet) + unit_size(unit, end);
}

void parameter_sets_free(struct parameter_sets *known)
{
    while (known->count)
        free(known->sets[--known->count].bytes);
}

/* H.264's later partitions, and HEVC's higher layers, belong to the frame that came before. */
static bool opens_frame(uint32_t codec, const uint8_t *unit, const uint8_t *end)
{
    enum unit_kind kind = kind_of(codec, unit);
    ptrdiff_t header_size = codec == GPURING_CODEC_H264 ? 1 : 2;

    if (kind == OTHER_UNIT || end - unit <= header_size)
        return false;
    if (codec == GPURING_CODEC_H264 ? (*unit & 31) == 3 || (*unit & 31) == 4
                                    : (*unit & 1) || unit[1] >> 3)
        return false;
    return kind != SLICE || unit[header_size] & 0x80; /* the slice is at the picture's start */
}

size_t annex_b_first_frame(uint32_t codec, const uint8_t *packet, size_t size)
{
    const uint8_t *end = packet + size, *unit = next_unit(packet, end);
    bool has_slice = false;

    if (unit == end || (size_t)(unit - packet) > sizeof start_code)
        return size;
    for (; unit < end; unit = next_unit(unit, end)) {
        if (has_slice && opens_frame(codec, unit, end))
            return (size_t)(unit - packet) - 3;
        has_slice |= kind_of(codec, unit) == SLICE;
    }
    return has_slice ? size : 0;
}

void hevc_mark_splice(uint8_t *packet, size_t size)
{
    const uint8_t *end = packet + size;

    for (const uint8_t *unit = next_unit(packet, end); unit < end; unit = next_unit(unit, end)) {
        if ((*unit >> 1 & 63) == HEVC_CLEAN_RANDOM_ACCESS)
            packet[unit - packet] ^= (HEVC_CLEAN_RANDOM_ACCESS ^ HEVC_BROKEN_LINK) << 1;
    }
}
