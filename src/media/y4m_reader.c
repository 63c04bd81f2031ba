#include "media/y4m.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* What the tags of one header say. */
struct tags {
    struct gpuring_image image;
    const char *color;       /* C */
    const char *older_color; /* XYSCSS, which counts only without C */
};

__attribute__((format(printf, 2, 3))) static int refuse(struct y4m_reader *reader,
                                                        const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(reader->error, sizeof reader->error, format, arguments);
    va_end(arguments);
    return -1;
}

static const char *after_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* Reads digits, and gives what follows them or NULL. */
static const char *scan_number(const char *text, uint32_t max, uint32_t *number)
{
    const char *start = text;
    uint64_t value = 0;

    for (; *text >= '0' && *text <= '9'; text++) {
        value = value * 10 + (uint64_t)(*text - '0');
        if (value > max)
            return NULL;
    }
    *number = (uint32_t)value;
    return text == start ? NULL : text;
}

static int parse_side(struct y4m_reader *reader, const char *tag, const char *what, uint32_t *side)
{
    const char *rest = scan_number(tag + 1, GPURING_MAX_SIDE, side);

    if (!rest || *rest || *side == 0)
        return refuse(reader, "the Y4M header has '%.40s', but the %s must be from 1 to %d", tag,
                      what, GPURING_MAX_SIDE);
    return 0;
}

static int parse_ratio(struct y4m_reader *reader, const char *tag, const char *what, uint32_t *num,
                       uint32_t *den)
{
    const char *rest = scan_number(tag + 1, UINT32_MAX, num);

    rest = rest && *rest == ':' ? scan_number(rest + 1, UINT32_MAX, den) : NULL;
    if (!rest || *rest)
        return refuse(reader, "the Y4M header has '%.40s', but the %s must be a ratio, as in %c1:1",
                      tag, what, tag[0]);
    if (*num == 0 || *den == 0)
        *num = *den = 0;
    return 0;
}

static int parse_interlace(struct y4m_reader *reader, const char *tag, uint8_t *interlace)
{
    static const char letters[] = Y4M_INTERLACE_LETTERS;

    if (strlen(tag) != 2 || !strchr(Y4M_INTERLACE_LETTERS "m", tag[1]))
        return refuse(reader, "the Y4M header has '%.40s', but interlacing is Ip, It, Ib, Im or I?",
                      tag);
    *interlace = tag[1] == 'm' ? GPURING_INTERLACE_UNKNOWN : strchr(letters, tag[1]) - letters;
    return 0;
}

static void parse_colour_codes(const char *text, struct gpuring_image *image)
{
    uint32_t codes[3];

    for (int i = 0; i < 3; i++) {
        text = scan_number(text, UINT8_MAX, &codes[i]);
        if (!text || *text++ != (i < 2 ? ',' : '\0'))
            return;
    }
    image->primaries = (uint8_t)codes[0];
    image->transfer = (uint8_t)codes[1];
    image->matrix = (uint8_t)codes[2];
}

/* Any program may invent X tags, so one that is not understood is passed over. */
static void parse_extension(const char *tag, struct gpuring_image *image)
{
    const char *codes = after_prefix(tag, "XCICP="), *turn = after_prefix(tag, "XORIENT=");
    uint32_t orientation;

    if (strcmp(tag, "XCOLORRANGE=FULL") == 0)
        image->range = GPURING_RANGE_FULL;
    if (strcmp(tag, "XCOLORRANGE=LIMITED") == 0)
        image->range = GPURING_RANGE_LIMITED;
    if (codes)
        parse_colour_codes(codes, image);
    if (turn && (turn = scan_number(turn, GPURING_ROTATE_270, &orientation)) && !*turn &&
        orientation > GPURING_UPRIGHT)
        image->orientation = (uint8_t)orientation;
}

static void copy_extensions(struct gpuring_image *to, const struct gpuring_image *from)
{
    to->range = from->range;
    to->primaries = from->primaries;
    to->transfer = from->transfer;
    to->matrix = from->matrix;
    to->orientation = from->orientation;
}

static int parse_tag(struct y4m_reader *reader, const char *tag, struct tags *tags)
{
    struct gpuring_image *image = &tags->image;

    switch (tag[0]) {
    case 'W':
        return parse_side(reader, tag, "width", &image->width);
    case 'H':
        return parse_side(reader, tag, "height", &image->height);
    case 'F':
        return parse_ratio(reader, tag, "frame rate", &image->rate_num, &image->rate_den);
    case 'A':
        return parse_ratio(reader, tag, "pixel aspect", &image->aspect_num, &image->aspect_den);
    case 'I':
        return parse_interlace(reader, tag, &image->interlace);
    case 'C':
        tags->color = tag + 1;
        return 0;
    default:
        if (after_prefix(tag, "XYSCSS="))
            tags->older_color = after_prefix(tag, "XYSCSS=");
        parse_extension(tag, image);
        return 0;
    }
}

static int describe(struct y4m_reader *reader, const struct tags *tags)
{
    const char *color_tag = tags->color ? tags->color : tags->older_color;
    const struct y4m_color *color = y4m_color_by_tag(color_tag);
    const struct gpuring_image *given = &tags->image;
    struct gpuring_image *image = &reader->desc.image;

    if (!given->width || !given->height)
        return refuse(reader, "the Y4M header has no %s", given->width ? "height" : "width");
    if (!color)
        return refuse(reader,
                      "the Y4M pixel format '%.40s' is not supported; convert it, for example "
                      "with ffmpeg -pix_fmt yuv444p",
                      color_tag);
    if (gpuring_desc_image(&reader->desc, color->format, given->width, given->height, 0) < 0)
        return refuse(reader, "%s", gpuring_error());

    image->rate_num = given->rate_num;
    image->rate_den = given->rate_den;
    image->aspect_num = given->aspect_num;
    image->aspect_den = given->aspect_den;
    image->interlace = given->interlace;
    image->siting = color->siting;
    copy_extensions(image, given);
    reader->header = *image;
    reader->frame_size = (uint64_t)gpuring_desc_size(&reader->desc);
    return 0;
}

static int parse_header(struct y4m_reader *reader, char *words)
{
    struct tags tags = {.older_color = "420jpeg"};
    char *rest;

    for (char *tag = strtok_r(words, " ", &rest); tag; tag = strtok_r(NULL, " ", &rest)) {
        if (parse_tag(reader, tag, &tags) < 0)
            return -1;
    }
    return describe(reader, &tags);
}

/* A FRAME line with XCICP overrules all of the header's extensions, for that frame. */
static void parse_frame_line(struct y4m_reader *reader, char *line)
{
    struct gpuring_image own = {0};
    bool overrules = strstr(line, " XCICP=");
    char *rest;

    for (char *tag = strtok_r(line, " ", &rest); tag; tag = strtok_r(NULL, " ", &rest))
        parse_extension(tag, &own);
    copy_extensions(&reader->desc.image, overrules ? &own : &reader->header);
}

/* Whether the line so far can still turn out to be word, alone or with tags. */
static bool may_be(const char *line, size_t length, const char *word)
{
    size_t size = strlen(word);

    if (length <= size)
        return memcmp(line, word, length) == 0;
    return memcmp(line, word, size) == 0 && line[size] && strchr(" \r\n", line[size]);
}

static int refuse_stray_bytes(struct y4m_reader *reader)
{
    if (!reader->frame_size)
        return refuse(reader, "this is not Y4M, which starts with '" Y4M_MAGIC " '");
    if (!reader->frames)
        return refuse(reader, "no FRAME line follows the Y4M header");
    return refuse(reader,
                  "no FRAME line follows frame %" PRIu64 ": the stream is damaged, or its header "
                  "gives the wrong size or pixel format",
                  reader->frames);
}

static bool is_blank(char byte)
{
    return byte && strchr(" \t\r\n", byte);
}

/* Editors and echo add blanks at the very end. Anywhere else, they mean that frames are askew. */
static int read_closing_blanks(struct y4m_reader *reader)
{
    char byte = ' ';

    for (int count = 0; count < Y4M_MAX_LINE && is_blank(byte); count++) {
        if (reader->read(reader->context, &byte, 1) != 1)
            return 0;
    }
    return refuse_stray_bytes(reader);
}

/* Reads a header or a FRAME line, without its newline. Gives 1, 0 at the end, or -1. */
static int read_line(struct y4m_reader *reader, char line[Y4M_MAX_LINE])
{
    for (size_t length = 1; length <= Y4M_MAX_LINE; length++) {
        char *last = &line[length - 1];

        if (reader->read(reader->context, last, 1) != 1) {
            if (length == 1)
                return 0;
            if (line[0] == Y4M_MAGIC[0])
                return refuse(reader, "the Y4M header is cut off");
            return refuse(reader, "frame %" PRIu64 " is cut off in its FRAME line",
                          reader->frames + 1);
        }
        if (reader->frames && is_blank(line[0]))
            return read_closing_blanks(reader);
        if (!may_be(line, length, Y4M_MAGIC) &&
            !(reader->frame_size && may_be(line, length, "FRAME")))
            return refuse_stray_bytes(reader);
        if (*last == '\0')
            return refuse(reader, "a Y4M header line holds a zero byte");
        if (*last == '\r')
            return refuse(reader, "a Y4M header line ends in CR: the stream was written or "
                                  "copied as text, which also damages its pixels");
        if (*last == '\n') {
            *last = '\0';
            return 1;
        }
    }
    return refuse(reader, "a Y4M header line is longer than %d bytes", Y4M_MAX_LINE);
}

int y4m_next_frame(struct y4m_reader *reader)
{
    char line[Y4M_MAX_LINE];
    int result;

    while ((result = read_line(reader, line)) == 1 && after_prefix(line, Y4M_MAGIC)) {
        if (parse_header(reader, line + strlen(Y4M_MAGIC)) < 0)
            return -1;
    }
    if (result == 1)
        parse_frame_line(reader, line);
    return result;
}

int y4m_read_pixels(struct y4m_reader *reader, void *pixels)
{
    size_t size = reader->read(reader->context, pixels, reader->frame_size);

    if (size < reader->frame_size)
        return refuse(reader, "frame %" PRIu64 " is cut off after %zu of its %" PRIu64 " bytes",
                      reader->frames + 1, size, reader->frame_size);
    reader->frames++;
    return 0;
}
