/* Frames with no header, whose format and size the user gives. */
#include "media/source.h"
#include "media/y4m.h"

#define LONGEST_SIGNATURE 16

static enum media_result describe(struct source *source)
{
    source->picture.desc.image.width = source->spec.size.width;
    source->picture.desc.image.height = source->spec.size.height;
    return media_check(source->context, picture_pack(&source->picture, source->spec.format));
}

static enum media_result open_raw(struct source *source)
{
    struct input *input = &source->input;
    enum media_result status = describe(source);

    if (status || (!input->seekable && source->picture.size < LONGEST_SIGNATURE))
        return status;

    /* Read as raw, these would go out as noise. */
    if (input_has_signature(input, 0, Y4M_MAGIC " ") ||
        input_has_signature(input, 0, "\x89PNG\r\n") || input_has_signature(input, 4, "ftyp") ||
        input_has_signature(input, 0, "\x1a\x45\xdf\xa3") /* Matroska and WebM */ ||
        input_has_signature(input, 6, "JFIF") || input_has_signature(input, 6, "Exif") ||
        input_has_signature(input, 8, "AVI LIST"))
        return media_fail_usage(source->context, "%s " NOT_RAW_FRAMES, source->name);
    return input->status;
}

static enum media_result next_raw(struct source *source)
{
    if (input_has_more(&source->input))
        return describe(source);
    return source->input.status ? source->input.status : MEDIA_END;
}

static enum media_result read_raw(struct source *source)
{
    const struct picture *picture = &source->picture;
    size_t size = input_read(&source->input, picture->bytes, picture->size);

    if (size == picture->size || source->input.status)
        return source->input.status;
    return media_fail(
        source->context,
        "%s: %s left over after %s; %s takes %zu bytes, so the last frame is cut off, or "
        "--format or --size is wrong",
        source->name, text_count(size, "byte").chars,
        text_count(source->facts.source_number, "whole frame").chars,
        text_desc(&picture->desc, 0).chars, picture->size);
}

const struct source_kind raw_source = {
    .pixels_follow = true, .open = open_raw, .next = next_raw, .read = read_raw};
