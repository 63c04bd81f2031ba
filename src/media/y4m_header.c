/* The pixel formats of Y4M, and the writing of its header. */
#include "media/y4m.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define LONGEST_FOR_FFMPEG 96 /* of a header, with its newline */

/* The first row of a format is the one written when no siting matches. */
static const struct y4m_color colors[] = {
    {"420jpeg", GPURING_YUV420P, GPURING_SITING_CENTER},
    {"420mpeg2", GPURING_YUV420P, GPURING_SITING_LEFT},
    {"420paldv", GPURING_YUV420P, GPURING_SITING_TOP_LEFT},
    {"420", GPURING_YUV420P, GPURING_SITING_CENTER},
    {.tag = "420p9", .format = GPURING_YUV420P9},
    {.tag = "420p10", .format = GPURING_YUV420P10},
    {.tag = "420p12", .format = GPURING_YUV420P12},
    {.tag = "420p14", .format = GPURING_YUV420P14},
    {.tag = "420p16", .format = GPURING_YUV420P16},
    {.tag = "422", .format = GPURING_YUV422P},
    {.tag = "422p9", .format = GPURING_YUV422P9},
    {.tag = "422p10", .format = GPURING_YUV422P10},
    {.tag = "422p12", .format = GPURING_YUV422P12},
    {.tag = "422p14", .format = GPURING_YUV422P14},
    {.tag = "422p16", .format = GPURING_YUV422P16},
    {.tag = "444", .format = GPURING_YUV444P},
    {.tag = "444p9", .format = GPURING_YUV444P9},
    {.tag = "444p10", .format = GPURING_YUV444P10},
    {.tag = "444p12", .format = GPURING_YUV444P12},
    {.tag = "444p14", .format = GPURING_YUV444P14},
    {.tag = "444p16", .format = GPURING_YUV444P16},
    {.tag = "mono", .format = GPURING_GRAY8},
    {.tag = "mono9", .format = GPURING_GRAY9},
    {.tag = "mono10", .format = GPURING_GRAY10},
    {.tag = "mono12", .format = GPURING_GRAY12},
    {.tag = "mono16", .format = GPURING_GRAY16},
    {0},
};

const struct y4m_color *y4m_color_by_tag(const char *tag)
{
    for (const struct y4m_color *color = colors; color->tag; color++) {
        if (strcasecmp(color->tag, tag) == 0)
            return color;
    }
    return NULL;
}

const struct y4m_color *y4m_color_by_image(const struct gpuring_image *image)
{
    const struct y4m_color *first = NULL;

    for (const struct y4m_color *color = colors; color->tag; color++) {
        if (color->format == image->format && color->siting == image->siting)
            return color;
        if (color->format == image->format && !first)
            first = color;
    }
    return first;
}

/* Y4M has no tags for colour and orientation, so XCICP and XORIENT are our own. */
struct tags {
    char range[24], own[32];
};

static struct tags tags_of(const struct gpuring_image *image, bool always_colour)
{
    struct tags tags = {"", ""};
    int length = 0;

    if (image->range == GPURING_RANGE_FULL || image->range == GPURING_RANGE_LIMITED)
        snprintf(tags.range, sizeof tags.range, " XCOLORRANGE=%s",
                 image->range == GPURING_RANGE_FULL ? "FULL" : "LIMITED");
    if (always_colour || image->primaries || image->transfer || image->matrix)
        length = snprintf(tags.own, sizeof tags.own, " XCICP=%u,%u,%u", image->primaries,
                          image->transfer, image->matrix);
    if (image->orientation > GPURING_UPRIGHT)
        snprintf(tags.own + length, sizeof tags.own - (size_t)length, " XORIENT=%u",
                 image->orientation);
    return tags;
}

/* Without our own, the tags and their order are FFmpeg's, so that its files come back byte for
 * byte. With them, XYSCSS makes room, since it only repeats C. */
size_t y4m_format_header(char line[Y4M_MAX_LINE], const struct gpuring_image *image)
{
    const struct y4m_color *color = y4m_color_by_image(image);
    int interlace = image->interlace <= GPURING_BOTTOM_FIELD_FIRST ? image->interlace : 0;
    struct tags tags = tags_of(image, false);
    char older_tag[32] = "";

    if (!color)
        return 0;
    if (isdigit((unsigned char)color->tag[0]) && !*tags.own)
        snprintf(older_tag, sizeof older_tag, " XYSCSS=%s", color->tag);
    for (char *letter = older_tag; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);

    size_t length = (size_t)snprintf(
        line, Y4M_MAX_LINE, Y4M_MAGIC " W%u H%u F%u:%u I%c A%u:%u C%s%s%s", image->width,
        image->height, image->rate_num, image->rate_den, Y4M_INTERLACE_LETTERS[interlace],
        image->aspect_num, image->aspect_den, color->tag, older_tag, tags.range);
    bool has_room = length + strlen(tags.own) < LONGEST_FOR_FFMPEG;
    return length +
           (size_t)snprintf(line + length, Y4M_MAX_LINE - length, "%s\n", has_room ? tags.own : "");
}

size_t y4m_format_frame(char line[Y4M_MAX_LINE], const struct gpuring_image *image,
                        const char *header)
{
    struct tags tags = tags_of(image, false);
    const char *stated = strstr(header, " XC"); /* as the first two tags start */

    if (!stated)
        stated = strstr(header, " XORIENT");
    snprintf(line, Y4M_MAX_LINE, "%s%s\n", tags.range, tags.own);
    if (strcmp(line, stated ? stated : "\n") == 0)
        return (size_t)snprintf(line, Y4M_MAX_LINE, "FRAME\n");
    tags = tags_of(image, true);
    return (size_t)snprintf(line, Y4M_MAX_LINE, "FRAME%s%s\n", tags.range, tags.own);
}
