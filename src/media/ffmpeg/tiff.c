#include "media/ffmpeg/tiff.h"

#include <gpuring.h>
#include <libavutil/intreadwrite.h>

#define BIG_TIFF 43
#define ENTRY_SIZE 12
#define TYPE_SHORT 3
#define OLD_JPEG 6
#define NEW_JPEG 7

enum tag {
    SUBFILE_TYPE = 254,
    BITS_PER_SAMPLE = 258,
    COMPRESSION = 259,
    ORIENTATION = 274,
    TILE_OFFSETS = 324,
    SAMPLE_FORMAT = 339,
    DNG_VERSION = 50706,
};

struct tiff {
    const uint8_t *data;
    size_t size;
};

/* Gives 0 beyond the end. */
static uint32_t number_at(struct tiff tiff, uint64_t at, unsigned size)
{
    if (at + size > tiff.size)
        return 0;

    const uint8_t *bytes = tiff.data + at;
    if (*tiff.data == 'M')
        return size == 2 ? AV_RB16(bytes) : AV_RB32(bytes);
    return size == 2 ? AV_RL16(bytes) : AV_RL32(bytes);
}

static uint64_t end_of_entries(struct tiff tiff, uint64_t directory)
{
    return directory + 2 + (uint64_t)number_at(tiff, directory, 2) * ENTRY_SIZE;
}

/* Gives its place, or 0. */
static uint64_t find_entry(struct tiff tiff, uint64_t directory, enum tag tag)
{
    uint64_t end = end_of_entries(tiff, directory);

    for (uint64_t entry = directory + 2; entry < end; entry += ENTRY_SIZE) {
        if (number_at(tiff, entry, 2) == tag)
            return entry;
    }
    return 0;
}

/* Gives 0 for a tag that is absent. */
static uint32_t first_value(struct tiff tiff, uint64_t directory, enum tag tag)
{
    uint64_t entry = find_entry(tiff, directory, tag), value = entry + 8;
    unsigned size = number_at(tiff, entry + 2, 2) == TYPE_SHORT ? 2 : 4;

    if (number_at(tiff, entry + 4, 4) > 4 / size) /* too many to lie in the entry */
        value = number_at(tiff, value, 4);
    return entry ? number_at(tiff, value, size) : 0;
}

static const char *unread_form(struct tiff tiff, uint64_t directory)
{
    uint32_t compression = first_value(tiff, directory, COMPRESSION);

    if (find_entry(tiff, directory, DNG_VERSION))
        return NULL;
    if (find_entry(tiff, directory, TILE_OFFSETS))
        return "a TIFF in tiles";
    return compression == OLD_JPEG || compression == NEW_JPEG ? "a TIFF that holds JPEG" : NULL;
}

struct tiff_facts tiff_read_facts(const uint8_t *data, size_t size)
{
    struct tiff tiff = {data, size};

    if (number_at(tiff, 2, 2) == BIG_TIFF)
        return (struct tiff_facts){.unread_form = "a BigTIFF"};

    uint64_t first = number_at(tiff, 4, 4), next = number_at(tiff, end_of_entries(tiff, first), 4);
    uint32_t format = first_value(tiff, first, SAMPLE_FORMAT);
    uint32_t orientation = first_value(tiff, first, ORIENTATION);

    return (struct tiff_facts){
        .samples = format == 2   ? SAMPLES_SIGNED
                   : format == 3 ? SAMPLES_FLOAT
                                 : SAMPLES_UNSIGNED,
        .sample_bits = first_value(tiff, first, BITS_PER_SAMPLE),
        .orientation = orientation <= GPURING_ROTATE_270 ? (uint8_t)orientation : 0,
        /* The lowest bit marks a preview. */
        .has_more_pages =
            next && number_at(tiff, next, 2) && !(first_value(tiff, next, SUBFILE_TYPE) & 1),
        .unread_form = unread_form(tiff, first),
    };
}
