#include "recording/ros_image.h"

#include "media/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define CDR_HEADER_SIZE 4
#define CDR_LITTLE_ENDIAN 1
#define MAX_CV_CHANNELS 512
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
    uint64_t offset = 0;

    if (gpuring_desc_image(desc, format, image->width, image->height, 0) < 0)
        return -EINVAL;
    for (uint32_t i = 0; i < desc->image.planes; i++) {
        desc->image.offset[i] = offset;
        desc->image.pitch[i] = image->step;
        offset += (uint64_t)image->step * plane_of(&desc->image, i).rows;
    }
    return (int)plane_of(&desc->image, 0).sample_size;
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
    if (gpuring_desc_tensor(desc, desc->tensor.dtype, (uint32_t)bits, channels > 1 ? 3 : 2,
                            shape) ||
        image->step % sample_size || image->step / sample_size < image->width * channels)
        return -EINVAL;
    desc->tensor.strides[0] = image->step / sample_size;
    return (int)sample_size;
}

static void swap_samples(uint8_t *data, uint64_t size, unsigned sample_size)
{
    for (uint8_t *sample = data; sample < data + size; sample += sample_size) {
        for (unsigned i = 0; i < sample_size / 2; i++) {
            uint8_t byte = sample[i];

            sample[i] = sample[sample_size - 1 - i];
            sample[sample_size - 1 - i] = byte;
        }
    }
}

int ros_image_to_part(const struct ros_image *image, struct packet_part *part)
{
    const struct encoding *encoding = encodings;

    memset(part, 0, sizeof *part);
    while (encoding->name && !slice_is(image->encoding, encoding->name))
        encoding++;

    int sample_size = encoding->name ? describe_image(image, encoding->format, &part->desc)
                                     : describe_array(image, &part->desc);
    if (sample_size < 0)
        return sample_size;
    int64_t used = gpuring_desc_size(&part->desc);
    if (used < 0 || (uint64_t)used > image->data.size || (uint64_t)used > PACKET_MAX_CONTENT)
        return -EINVAL;
    part->used = (uint64_t)used;
    part->data = image->data.data;
    if (image->is_big_endian && sample_size > 1)
        swap_samples((uint8_t *)part->data, part->used, (unsigned)sample_size);
    return 0;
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

void ros_put_bytes_head(struct buffer *out, uint32_t size)
{
    put_cdr_header(out);
    put_word(out, size);
}

struct cdr {
    struct cursor in;
    size_t size;
    bool is_big_endian;
};

static struct cdr begin_cdr(struct slice message)
{
    struct cdr cdr = {.in.rest = message, .size = message.size};
    uint8_t high = take_u8(&cdr.in), low = take_u8(&cdr.in);

    take_u16(&cdr.in);
    cdr.in.failed |= high || low > CDR_LITTLE_ENDIAN;
    cdr.is_big_endian = low != CDR_LITTLE_ENDIAN;
    return cdr;
}

static uint32_t take_word(struct cdr *cdr)
{
    take_slice(&cdr->in, (cdr->in.rest.size - cdr->size) % sizeof(uint32_t));

    uint32_t value = take_u32(&cdr->in);
    return cdr->is_big_endian ? __builtin_bswap32(value) : value;
}

static struct slice take_array(struct cdr *cdr)
{
    return take_slice(&cdr->in, take_word(cdr));
}

static struct slice take_string(struct cdr *cdr)
{
    struct slice text = take_array(cdr);

    text.size -= text.size > 0;
    return text;
}

bool ros_parse_image(struct slice message, struct ros_image *image)
{
    struct cdr cdr = begin_cdr(message);

    image->stamp_ns = (int32_t)take_word(&cdr) * SECOND;
    image->stamp_ns += take_word(&cdr);
    image->frame_id = take_string(&cdr);
    image->height = take_word(&cdr);
    image->width = take_word(&cdr);
    image->encoding = take_string(&cdr);
    image->is_big_endian = take_u8(&cdr.in);
    image->step = take_word(&cdr);
    image->data = take_array(&cdr);
    return !cdr.in.failed;
}

bool ros_parse_bytes(struct slice message, struct slice *bytes)
{
    struct cdr cdr = begin_cdr(message);

    *bytes = take_array(&cdr);
    return !cdr.in.failed;
}
