#include "recording/ros_message.h"

#include "media/clock.h"
#include "media/text.h"

#include <string.h>

/* The letters of a type's fields. */
enum {
    SEQUENCE = 'q', /* of a header, in ROS 1 only */
    TIME = 't',
    FRAME_ID = 'f',
    HEIGHT = 'h',
    WIDTH = 'w',
    ENCODING = 'e',
    BIG_ENDIAN_MARK = 'b',
    STEP = 's',
    DATA = 'd',
    LATENESS = 'l',
    OTHER_BYTE = '1',
    OTHER_LONG = '8',
};

static const struct message_type types[] = {
    {"gpuring_msgs", "Packet", CONTENT_PACKET, "d", NULL},
    {"gpuring_msgs", "Video", CONTENT_VIDEO, "ltfde", NULL},
    {"sensor_msgs", "Image", CONTENT_RAW, "qtfhwebsd", NULL},
    {"sensor_msgs", "CompressedImage", CONTENT_COMPRESSED, "qtfed", NULL},
    {"foxglove_msgs", "RawImage", CONTENT_RAW, "tfwhesd", "twhesdf"},
    {"foxglove_msgs", "CompressedImage", CONTENT_COMPRESSED, "tfde", "tdef"},
    {"foxglove_msgs", "CompressedVideo", CONTENT_COMPRESSED, "tfde", "tfde"},
    {"ffmpeg_image_transport_msgs", "FFMPEGPacket", CONTENT_COMPRESSED, "qtfwhe81bd", NULL},
    {0},
};

static bool is_called(const struct message_type *type, const char *name)
{
    return !strcmp(name, text_format("%s/msg/%s", type->package, type->name).chars) ||
           !strcmp(name, text_format("%s/%s", type->package, type->name).chars) ||
           (type->numbered_fields && !strcmp(name, text_format("foxglove.%s", type->name).chars));
}

struct message_format ros_find_format(const char *name, struct slice serialization)
{
    enum serialization serial = slice_is(serialization, "cdr")        ? SERIAL_CDR
                                : slice_is(serialization, "ros1")     ? SERIAL_ROS1
                                : slice_is(serialization, "protobuf") ? SERIAL_PROTOBUF
                                                                      : SERIAL_UNKNOWN;

    for (const struct message_type *type = types; serial && type->name; type++) {
        if (is_called(type, name) && (serial != SERIAL_PROTOBUF || type->numbered_fields))
            return (struct message_format){type, serial};
    }
    return (struct message_format){0};
}

bool ros_suggests_pictures(const char *type)
{
    const char *last_word = strrchr(type, 'I');

    return (last_word && !strcmp(last_word, "Image")) || strstr(type, "Video") ||
           strstr(type, "image_transport");
}

static void store(struct ros_image *image, char field, uint32_t number, struct slice bytes)
{
    if (field == HEIGHT)
        image->height = number;
    else if (field == WIDTH)
        image->width = number;
    else if (field == STEP)
        image->step = number;
    else if (field == FRAME_ID)
        image->frame_id = bytes;
    else if (field == ENCODING)
        image->encoding = bytes;
    else if (field == DATA)
        image->data = bytes;
}

/* == Fields in order. CDR aligns its numbers and ends its strings with a zero. ROS 1 does neither.
 */

enum { CDR_LITTLE_ENDIAN = 1, CDR_VERSION_2 = 6 };

struct fields {
    struct cursor in;
    size_t size; /* of all of them */
    size_t widest_alignment;
    bool is_cdr, is_big_endian;
};

static struct fields begin_fields(struct slice message, bool is_cdr)
{
    struct fields fields = {.in.rest = message, .widest_alignment = 1, .is_cdr = is_cdr};

    if (is_cdr) {
        uint8_t high = take_u8(&fields.in), low = take_u8(&fields.in);
        unsigned version = low & ~CDR_LITTLE_ENDIAN;

        take_u16(&fields.in);
        fields.in.failed |= high || (version && version != CDR_VERSION_2);
        fields.is_big_endian = !(low & CDR_LITTLE_ENDIAN);
        fields.widest_alignment = version ? sizeof(uint32_t) : sizeof(uint64_t);
    }
    fields.size = fields.in.rest.size;
    return fields;
}

static uint64_t take_aligned(struct fields *fields, size_t width)
{
    size_t alignment = width < fields->widest_alignment ? width : fields->widest_alignment;

    take_slice(&fields->in, (fields->in.rest.size - fields->size) % alignment);
    return take_number(&fields->in, width);
}

static uint32_t take_word(struct fields *fields)
{
    uint32_t value = (uint32_t)take_aligned(fields, sizeof value);

    return fields->is_big_endian ? __builtin_bswap32(value) : value;
}

static void take_field(struct fields *fields, char field, struct ros_image *image)
{
    if (field == OTHER_BYTE || field == OTHER_LONG) {
        take_aligned(fields, (size_t)(field - '0'));
    } else if (field == LATENESS) {
        image->late_ns = take_aligned(fields, sizeof image->late_ns);
    } else if (field == BIG_ENDIAN_MARK) {
        image->is_big_endian = take_u8(&fields->in);
    } else if (field == TIME) {
        uint32_t seconds = take_word(fields);

        image->stamp_ns = (fields->is_cdr ? (int64_t)(int32_t)seconds : seconds) * SECOND;
        image->stamp_ns += take_word(fields);
    } else if (field != SEQUENCE || !fields->is_cdr) {
        bool is_text = field == FRAME_ID || field == ENCODING;
        uint32_t number = take_word(fields);
        struct slice bytes = take_slice(&fields->in, is_text || field == DATA ? number : 0);

        bytes.size -= is_text && fields->is_cdr && bytes.size;
        store(image, field, number, bytes);
    }
}

/* == Protobuf == */

enum wire_type { WIRE_VARINT, WIRE_FIXED64, WIRE_BYTES, WIRE_FIXED32 = 5 };

struct numbered_field {
    uint64_t number, value;
    struct slice bytes;
};

static uint64_t take_varint(struct cursor *in)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = take_u8(in);

        value |= (byte & 0x7f) << shift;
        if (!(byte & 0x80))
            break;
    }
    return value;
}

static struct numbered_field take_numbered(struct cursor *in)
{
    uint64_t tag = take_varint(in), wire = tag & 7;
    struct numbered_field field = {.number = tag >> 3};

    if (wire == WIRE_VARINT)
        field.value = take_varint(in);
    else if (wire == WIRE_BYTES)
        field.bytes = take_slice(in, take_varint(in));
    else if (wire == WIRE_FIXED32 || wire == WIRE_FIXED64)
        field.value = wire == WIRE_FIXED32 ? take_u32(in) : take_u64(in);
    else
        in->failed = true;
    return field;
}

static int64_t parse_timestamp(struct slice bytes)
{
    uint32_t seconds = 0, nanoseconds = 0;

    for (struct cursor in = {.rest = bytes}; in.rest.size && !in.failed;) {
        struct numbered_field field = take_numbered(&in);

        if (field.number == 1)
            seconds = (uint32_t)field.value;
        else if (field.number == 2)
            nanoseconds = (uint32_t)field.value;
    }
    return seconds * SECOND + nanoseconds;
}

static bool parse_protobuf(const char *letters, struct slice message, struct ros_image *image)
{
    struct cursor in = {.rest = message};

    while (in.rest.size && !in.failed) {
        struct numbered_field field = take_numbered(&in);

        if (!field.number || field.number > strlen(letters))
            continue;
        if (letters[field.number - 1] == TIME)
            image->stamp_ns = parse_timestamp(field.bytes);
        store(image, letters[field.number - 1], (uint32_t)field.value, field.bytes);
    }
    return !in.failed;
}

bool ros_parse(struct message_format format, struct slice message, struct ros_image *image)
{
    *image = (struct ros_image){0};
    if (format.serialization == SERIAL_PROTOBUF)
        return parse_protobuf(format.type->numbered_fields, message, image);

    struct fields fields = begin_fields(message, format.serialization == SERIAL_CDR);
    for (const char *field = format.type->fields; *field; field++)
        take_field(&fields, *field, image);
    return !fields.in.failed;
}
