/* The boxes are those of ISO/IEC 23008-12. */
#include "media/ffmpeg/heif.h"

#include "media/ffmpeg/orientation.h"

#include <libavutil/avstring.h>

#define LONGEST_HEAD (256 << 10)

struct bytes {
    const uint8_t *next;
    size_t left;
};

/* A big-endian number. What lies beyond the end is zero. */
static uint32_t take(struct bytes *bytes, size_t size)
{
    uint32_t number = 0;

    for (; size && bytes->left; size--, bytes->left--)
        number = number << 8 | *bytes->next++;
    return number;
}

/* Gives the contents of the next box. */
static struct bytes take_box(struct bytes *boxes, uint32_t *type)
{
    uint32_t size = take(boxes, 4);

    *type = take(boxes, 4);
    struct bytes box = {boxes->next, size < 8 ? boxes->left : FFMIN(size - 8, boxes->left)};
    boxes->next += box.left;
    boxes->left -= box.left;
    return box;
}

static struct bytes find_box(struct bytes boxes, uint32_t wanted)
{
    for (uint32_t type; boxes.left;) {
        struct bytes box = take_box(&boxes, &type);

        if (type == wanted)
            return box;
    }
    return boxes;
}

/* Properties count from 1. */
static uint8_t turn_of_property(struct bytes properties, uint32_t number)
{
    static const uint8_t angles[] = {GPURING_UPRIGHT, GPURING_ROTATE_270, GPURING_ROTATE_180,
                                     GPURING_ROTATE_90};
    struct bytes box = {0};
    uint32_t type = 0;

    for (; number && properties.left; number--)
        box = take_box(&properties, &type);
    if (!number && type == MKBETAG('i', 'r', 'o', 't'))
        return angles[take(&box, 1) & 3];
    if (!number && type == MKBETAG('i', 'm', 'i', 'r'))
        return take(&box, 1) & 1 ? GPURING_FLIP_LEFT_RIGHT : GPURING_FLIP_TOP_BOTTOM;
    return GPURING_UPRIGHT;
}

static uint8_t orientation_in(struct bytes file)
{
    struct bytes meta = find_box(file, MKBETAG('m', 'e', 't', 'a'));
    uint8_t orientation = GPURING_UPRIGHT;

    take(&meta, 4); /* its version and flags */
    struct bytes primary = find_box(meta, MKBETAG('p', 'i', 't', 'm'));
    struct bytes both = find_box(meta, MKBETAG('i', 'p', 'r', 'p'));
    struct bytes properties = find_box(both, MKBETAG('i', 'p', 'c', 'o'));
    struct bytes links = find_box(both, MKBETAG('i', 'p', 'm', 'a'));
    size_t id_size = take(&primary, 4) >> 24 ? 4 : 2;
    uint32_t main_id = take(&primary, id_size), form = take(&links, 4);

    for (uint32_t items = take(&links, 4); items && links.left; items--) {
        bool is_main = take(&links, form >> 24 ? 4 : 2) == main_id;

        for (uint32_t count = take(&links, 1); count; count--) {
            uint32_t number = form & 1 ? take(&links, 2) & 0x7fff : take(&links, 1) & 0x7f;

            if (is_main)
                orientation = orientation_then(orientation, turn_of_property(properties, number));
        }
        if (is_main)
            break;
    }
    return orientation;
}

uint8_t heif_orientation(AVFormatContext *container)
{
    const AVDictionaryEntry *brand = av_dict_get(container->metadata, "major_brand", NULL, 0);
    AVIOContext *io = container->pb;

    if (!brand || !av_match_name(brand->value, HEIF_BRANDS) || !io)
        return GPURING_ORIENTATION_UNKNOWN;

    int64_t position = avio_tell(io);
    uint8_t *head = av_malloc(LONGEST_HEAD), orientation = GPURING_ORIENTATION_UNKNOWN;
    /* FFmpeg has read these bytes already, so even a pipe's may still be in its buffer. */
    int size = head && avio_seek(io, 0, SEEK_SET) == 0
                   ? avio_read(io, head, (int)FFMIN(position, LONGEST_HEAD))
                   : 0;

    if (size > 0)
        orientation = orientation_in((struct bytes){head, (size_t)size});
    avio_seek(io, position, SEEK_SET);
    av_free(head);
    return orientation;
}
