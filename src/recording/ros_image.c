#include "recording/ros_image.h"

#include "media/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define CDR_HEADER_SIZE 4
#define CDR_LITTLE_ENDIAN 1
#define MAX_CV_CHANNELS 512
#define H273_BT601 6
#define SEPARATOR                                                                                  \
    "================================================================================\n"

const char ros_image_schema[] = "std_msgs/Header header\n"
                                "uint32 height\n"
                                "uint32 width\n"
                                "string encoding\n"
                                "uint8 is_bigendian\n"
                                "uint32 step\n"
                                "uint8[] data\n" SEPARATOR "MSG: std_msgs/Header\n"
                                "builtin_interfaces/Time stamp\n"
                                "string frame_id\n" SEPARATOR "MSG: builtin_interfaces/Time\n"
                                "int32 sec\n"
                                "uint32 nanosec\n";

#define COMPRESSED_FIELDS                                                                          \
    "builtin_interfaces/Time timestamp\nstring frame_id\nuint8[] data\nstring format\n" SEPARATOR  \
    "MSG: builtin_interfaces/Time\nint32 sec\nuint32 nanosec\n"

const char ros_compressed_schema[] = COMPRESSED_FIELDS;
const char ros_own_video_schema[] = "uint64 late_ns\n" COMPRESSED_FIELDS;

/* A format is written with its first name, which is the one that most releases of ROS know. */
static const struct encoding {
    const char *name;
    uint32_t format;
} encodings[] = {
    {"mono8", GPURING_GRAY8},
    {"mono16", GPURING_GRAY16},
    {"rgb8", GPURING_RGB24},
    {"bgr8", GPURING_BGR24},
    {"rgba8", GPURING_RGBA},
    {"bgra8", GPURING_BGRA},
    {"rgb16", GPURING_RGB48},
    {"bgr16", GPURING_BGR48},
    {"rgba16", GPURING_RGBA64},
    {"bgra16", GPURING_BGRA64},
    {"yuv422_yuy2", GPURING_YUYV422},
    {"yuv422", GPURING_UYVY422},
    {"nv12", GPURING_NV12},
    {"bayer_bggr8", GPURING_BAYER_BGGR8},
    {"bayer_rggb8", GPURING_BAYER_RGGB8},
    {"bayer_gbrg8", GPURING_BAYER_GBRG8},
    {"bayer_grbg8", GPURING_BAYER_GRBG8},
    {"bayer_bggr16", GPURING_BAYER_BGGR16},
    {"bayer_rggb16", GPURING_BAYER_RGGB16},
    {"bayer_gbrg16", GPURING_BAYER_GBRG16},
    {"bayer_grbg16", GPURING_BAYER_GRBG16},
    {"16UC1", GPURING_GRAY16},
    {"16UC1", GPURING_GRAY9},
    {"16UC1", GPURING_GRAY10},
    {"16UC1", GPURING_GRAY12},
    {"16UC1", GPURING_GRAY14},
    {"8UC1", GPURING_GRAY8},
    {"yuyv", GPURING_YUYV422},
    {"uyvy", GPURING_UYVY422},
    {0},
};

static struct gpuring_plane plane_of(const struct gpuring_image *image, uint32_t index)
{
    struct gpuring_plane plane = {.struct_size = sizeof plane};

    gpuring_image_plane(image, index, &plane);
    return plane;
}

bool ros_image_from_part(struct packet_part *part, struct ros_image *image)
{
    const struct gpuring_image *own = &part->desc.image;
    const struct encoding *encoding = encodings;
    uint64_t end = 0;

    part->omitted_count = 0;
    if (part->desc.content != GPURING_IMAGE)
        return false;
    while (encoding->name && encoding->format != own->format)
        encoding++;
    if (!encoding->name || (own->planes > 1 && (own->width | own->height) & 1))
        return false;
    for (uint32_t i = 0; i < own->planes; i++) {
        /* A message has one step, and its planes come in order. */
        if (own->pitch[i] != own->pitch[0] || own->offset[i] < end)
            return false;
        part->omitted[i] = (struct span){own->offset[i], own->pitch[i] * plane_of(own, i).rows};
        end = own->offset[i] + part->omitted[i].size;
    }
    part->omitted_count = own->planes;
    *image = (struct ros_image){.encoding = slice_of(encoding->name),
                                .height = own->height,
                                .width = own->width,
                                .step = (uint32_t)own->pitch[0],
                                .data.size = packet_omitted_size(part)};
    return true;
}

/* These two give the size of a sample, or an error. */
static int describe_image(const struct ros_image *image, uint32_t format, struct gpuring_desc *desc)
{
    struct gpuring_image *own = &desc->image;
    uint64_t offset = 0;

    if (gpuring_desc_image(desc, format, image->width, image->height, 0) < 0)
        return -EINVAL;

    /* Some drivers leave the step at 0, and some spread all the planes' bytes over the rows. */
    bool is_tight = !image->step ||
                    (own->planes > 1 && (uint64_t)image->step * image->height == image->data.size);
    for (uint32_t i = 0; i < own->planes; i++) {
        struct gpuring_plane plane = plane_of(own, i);

        own->offset[i] = offset;
        own->pitch[i] = is_tight ? plane.row_size : image->step;
        offset += own->pitch[i] * plane.rows;
    }
    /* As OpenCV takes it, whatever the size. */
    if (own->planes > 1 || format == GPURING_YUYV422 || format == GPURING_UYVY422) {
        own->matrix = H273_BT601;
        own->range = GPURING_RANGE_LIMITED;
    }
    return (int)plane_of(own, 0).sample_size;
}

/* OpenCV's types, such as 32FC1. */
static int describe_array(const struct ros_image *image, struct gpuring_desc *desc)
{
    static const char letters[] = {
        [GPURING_INT] = 'S', [GPURING_UINT] = 'U', [GPURING_FLOAT] = 'F'};
    char name[16], *rest;

    slice_to_text(image->encoding, name, sizeof name);
    unsigned long bits = strtoul(name, &rest, 10), channels = 1;
    const char *letter = memchr(letters, *rest, sizeof letters);
    if (!letter || rest[1] != 'C' || bits > 64)
        return -ENOTSUP;
    rest += 2;
    if (*rest)
        channels = strtoul(rest, &rest, 10);
    if (*rest || !channels || channels > MAX_CV_CHANNELS ||
        gpuring_desc_tensor(desc, (uint32_t)(letter - letters), (uint32_t)bits, 0, NULL) < 0)
        return -ENOTSUP;

    const int64_t shape[] = {image->height, image->width, (int64_t)channels};
    uint32_t sample_size = (uint32_t)bits / 8;
    if (gpuring_desc_tensor(desc, desc->tensor.dtype, (uint32_t)bits, channels > 1 ? 3 : 2, shape))
        return -EINVAL;
    if (!image->step)
        return (int)sample_size;
    if (image->step % sample_size || image->step / sample_size < image->width * channels)
        return -EINVAL;
    desc->tensor.strides[0] = image->step / sample_size;
    return (int)sample_size;
}

static void swap_samples(uint8_t *data, uint64_t size, unsigned sample_size)
{
    for (uint8_t *sample = data; sample + sample_size <= data + size; sample += sample_size) {
        for (unsigned i = 0; i < sample_size / 2; i++) {
            uint8_t byte = sample[i];

            sample[i] = sample[sample_size - 1 - i];
            sample[sample_size - 1 - i] = byte;
        }
    }
}

uint32_t ros_image_format(struct slice name)
{
    const struct encoding *encoding = encodings;

    while (encoding->name && !slice_is(name, encoding->name))
        encoding++;
    return encoding->format;
}

static void swap_chroma(const struct packet_part *part)
{
    const struct gpuring_image *image = &part->desc.image;
    struct gpuring_plane plane = plane_of(image, 1);

    for (uint32_t row = 0; row < plane.rows; row++)
        swap_samples((uint8_t *)part->data + image->offset[1] + row * image->pitch[1],
                     plane.row_size, 2);
}

/* NV24 has one plane of pairs, where the part has two planes of the same size in all. */
static int split_chroma(struct packet_part *part, size_t size, struct buffer *room)
{
    const struct gpuring_image *image = &part->desc.image;
    size_t samples = image->offset[1];
    const uint8_t *pairs = part->data + samples;

    if (size < 3 * samples)
        return -EINVAL;
    room->size = 0;
    put_bytes(room, (struct slice){part->data, samples});

    uint8_t *planes = buffer_extend(room, 2 * samples);
    for (size_t i = 0; planes && i < samples; i++) {
        planes[i] = pairs[2 * i];
        planes[samples + i] = pairs[2 * i + 1];
    }
    part->data = room->data;
    return planes ? 0 : -ENOMEM;
}

int ros_image_to_part(const struct ros_image *image, struct packet_part *part, struct buffer *room)
{
    bool is_nv21 = slice_is(image->encoding, "nv21"), is_nv24 = slice_is(image->encoding, "nv24");
    uint32_t format = is_nv21   ? GPURING_NV12
                      : is_nv24 ? GPURING_YUV444P
                                : ros_image_format(image->encoding);

    memset(part, 0, sizeof *part);

    int sample_size =
        format ? describe_image(image, format, &part->desc) : describe_array(image, &part->desc);
    if (sample_size < 0)
        return sample_size;
    int64_t used = gpuring_desc_size(&part->desc);
    if (used < 0 || (uint64_t)used > image->data.size || (uint64_t)used > PACKET_MAX_CONTENT)
        return -EINVAL;
    part->used = (uint64_t)used;
    part->data = image->data.data;
    if (image->is_big_endian && sample_size > 1)
        swap_samples((uint8_t *)part->data, part->used, (unsigned)sample_size);
    if (is_nv21)
        swap_chroma(part);
    return is_nv24 ? split_chroma(part, image->data.size, room) : 0;
}

/* == CDR. A number is aligned to its size, and a string's length counts its final zero. == */

static void put_cdr_header(struct buffer *out)
{
    static const uint8_t header[CDR_HEADER_SIZE] = {0, CDR_LITTLE_ENDIAN};

    out->size = 0;
    put_bytes(out, (struct slice){header, sizeof header});
}

static void put_word(struct buffer *out, uint32_t value)
{
    while (out->size % sizeof value && !out->failed)
        put_u8(out, 0);
    put_u32(out, value);
}

static void put_string(struct buffer *out, struct slice text)
{
    put_word(out, (uint32_t)text.size + 1);
    put_bytes(out, text);
    put_u8(out, 0);
}

void ros_put_image_head(struct buffer *out, const struct ros_image *image)
{
    int64_t stamp_ns = image->stamp_ns < 0 ? 0 : image->stamp_ns;

    put_cdr_header(out);
    put_word(out, (uint32_t)(stamp_ns / SECOND));
    put_word(out, (uint32_t)(stamp_ns % SECOND));
    put_string(out, image->frame_id);
    put_word(out, image->height);
    put_word(out, image->width);
    put_string(out, image->encoding);
    put_u8(out, image->is_big_endian);
    put_word(out, image->step);
    put_word(out, (uint32_t)image->data.size);
}

size_t ros_put_compressed(struct buffer *out, const struct ros_image *image, bool has_lateness)
{
    put_cdr_header(out);
    if (has_lateness)
        put_u64(out, image->late_ns);
    put_word(out, (uint32_t)(image->stamp_ns / SECOND));
    put_word(out, (uint32_t)(image->stamp_ns % SECOND));
    put_string(out, image->frame_id);
    put_word(out, (uint32_t)image->data.size);

    size_t array = out->size;
    put_number(out, 0, -image->data.size % sizeof(uint32_t));
    put_u32(out, image->encoding.size + 1);
    put_bytes(out, image->encoding);
    put_u8(out, 0);
    return array;
}

void ros_put_bytes_head(struct buffer *out, uint32_t size)
{
    put_cdr_header(out);
    put_word(out, size);
}
