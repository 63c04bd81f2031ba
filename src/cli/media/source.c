#include "media/source.h"

#include "common/console.h"
#include "common/signals.h"
#include "common/text.h"
#include "media/codec.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define VIDEO4LINUX_MAJOR 81
#define LONGEST_SIGNATURE 16

static bool is_url(const char *path)
{
    size_t scheme = strspn(path, "abcdefghijklmnopqrstuvwxyz");

    return scheme && strncmp(path + scheme, "://", 3) == 0 && access(path, F_OK) != 0;
}

static bool is_camera(const char *path)
{
    struct stat info;

    return stat(path, &info) == 0 && S_ISCHR(info.st_mode) &&
           major(info.st_rdev) == VIDEO4LINUX_MAJOR;
}

static enum status open_pattern(struct source *source)
{
    const struct source_spec *spec = &source->spec;
    struct gpuring_image *image = &source->picture.desc.image;

    source->kind = SOURCE_PATTERN;
    *image = (struct gpuring_image){
        .width = spec->size.width ? spec->size.width : 1920,
        .height = spec->size.height ? spec->size.height : 1080,
        .aspect_num = 1,
        .aspect_den = 1,
        .interlace = GPURING_PROGRESSIVE,
    };
    enum status status =
        picture_pack(&source->picture, spec->format ? spec->format : GPURING_YUV420P);
    if (status)
        return status;

    bool yuv = image->planes > 1 || strchr(picture_components(&source->picture, 0, 0).letters, 'U');
    image->range = yuv ? GPURING_RANGE_LIMITED : GPURING_RANGE_FULL;
    image->matrix = yuv ? 6 : 0; /* BT.601 */
    return STATUS_OK;
}

static enum status refuse_raw_flags(const char *name)
{
    return fail_usage("%s gives its own format and size: --format and --size are for raw frames, "
                      "a camera or the pattern",
                      name);
}

static enum status open_raw(struct source *source)
{
    struct input *input = &source->input;

    source->kind = SOURCE_RAW;
    source->picture.desc.image.width = source->spec.size.width;
    source->picture.desc.image.height = source->spec.size.height;
    enum status status = picture_pack(&source->picture, source->spec.format);
    if (status || (!input->seekable && source->picture.size < LONGEST_SIGNATURE))
        return status;

    /* Read as raw, these would go out as noise. */
    if (input_has_signature(input, 0, Y4M_MAGIC " ") ||
        input_has_signature(input, 0, "\x89PNG\r\n") || input_has_signature(input, 4, "ftyp") ||
        input_has_signature(input, 0, "\x1a\x45\xdf\xa3") /* Matroska and WebM */ ||
        input_has_signature(input, 6, "JFIF") || input_has_signature(input, 6, "Exif") ||
        input_has_signature(input, 8, "AVI LIST"))
        return refuse_raw_flags(input->name);
    return input->status;
}

static size_t read_input(void *input, void *bytes, size_t size)
{
    return input_read(input, bytes, size);
}

/* Finds out what an input holds, from its start. */
static enum status start_pass(struct source *source)
{
    struct input *input = &source->input;

    if (!input_has_more(input))
        return input->status ? input->status : fail("%s is empty", input->name);
    if (source->spec.format)
        return open_raw(source);
    if (input_has_signature(input, 0, "YUV4MPEG") || has_extension(input->name, ".y4m")) {
        source->kind = SOURCE_Y4M;
        source->y4m = (struct y4m_reader){.read = read_input, .context = input};
        return STATUS_OK;
    }
    source->kind = SOURCE_DECODER;
    if (input->status)
        return input->status;
    return decoder_open_input(input, source->spec.rate, &source->decoder);
}

enum status source_open(struct source *source, const struct source_spec *spec)
{
    *source = (struct source){.spec = *spec, .input.fd = -1};
    if (!spec->path)
        return open_pattern(source);

    bool camera = is_camera(spec->path);
    if (camera || is_url(spec->path)) {
        source->kind = SOURCE_DECODER;
        if (spec->loop)
            return fail_usage("--loop needs a regular file, not a camera or a URL");
        if (!camera && (spec->format || spec->size.width))
            return refuse_raw_flags("a URL");
        return decoder_open_live(spec, camera, &source->decoder);
    }
    if (!spec->format != !spec->size.width)
        return fail_usage("raw frames need both --format and --size");

    enum status status = input_open(&source->input, spec->path, spec->timeout_ns);
    if (status)
        return status;
    if (isatty(source->input.fd))
        return fail_usage("%s is a terminal: give a FILE, pipe frames in, or use --pattern",
                          source->input.name);
    if (spec->loop && !source->input.seekable)
        return fail_usage("--loop needs a regular file with frames in it, and %s is not one",
                          source->input.name);
    return start_pass(source);
}

void source_close(struct source *source)
{
    decoder_close(source->decoder);
    input_close(&source->input);
}

static enum status y4m_failure(struct source *source)
{
    const struct input *input = &source->input;

    return input->status ? input->status : fail("%s: %s", input->name, source->y4m.error);
}

static enum status next_in_pass(struct source *source, int64_t *time_ns)
{
    int more = 1;

    *time_ns = GPURING_NO_TIME;
    if (source->kind == SOURCE_DECODER)
        return decoder_next(source->decoder, &source->picture, time_ns);
    if (source->kind == SOURCE_RAW)
        more = input_has_more(&source->input);
    if (source->kind == SOURCE_Y4M) {
        more = y4m_next_frame(&source->y4m);
        source->picture.desc = source->y4m.desc;
        source->picture.size = source->y4m.frame_size;
    }
    if (more < 0 || source->input.status)
        return y4m_failure(source);
    return more ? STATUS_OK : STATUS_END;
}

static enum status restart(struct source *source)
{
    decoder_close(source->decoder);
    source->decoder = NULL;
    source->restarted = true;
    if (input_seek(&source->input, 0) < 0)
        return fail("cannot go back to the start of %s", source->input.name);
    return start_pass(source);
}

static void stamp(struct source *source, int64_t time_ns)
{
    struct gpuring_image *image = &source->picture.desc.image;

    if (!image->rate_num) {
        image->rate_num = source->spec.rate.num;
        image->rate_den = source->spec.rate.den;
    }
    if (time_ns != GPURING_NO_TIME) {
        if (source->restarted)
            source->loop_offset_ns = source->next_time_ns - (double)time_ns;
        source->next_time_ns = (double)time_ns + source->loop_offset_ns;
    }
    source->restarted = false;

    /* Only an absurd rate or timestamp takes the time out of range. */
    bool known = (time_ns != GPURING_NO_TIME || image->rate_num) && source->next_time_ns > -9e18 &&
                 source->next_time_ns < 9e18;
    source->time_ns = known && (time_ns == GPURING_NO_TIME || source->loop_offset_ns != 0)
                          ? (int64_t)(source->next_time_ns + 0.5)
                          : time_ns;
    if (image->rate_num)
        source->next_time_ns += 1e9 * image->rate_den / image->rate_num;
}

/* A wrong size shows here, before a ring is made for it. */
static enum status check_first_frame_fits(struct source *source)
{
    const struct input *input = &source->input;
    int64_t left = input_size(input) - input_position(input);

    if (source->kind == SOURCE_DECODER || !input->seekable || left >= (int64_t)source->picture.size)
        return STATUS_OK;
    return fail("%s: frame 1 is cut off: %s takes %zu bytes, and only %" PRId64 " are there",
                input->name, text_desc(&source->picture.desc, 0).chars, source->picture.size, left);
}

enum status source_next(struct source *source)
{
    int64_t time_ns;
    enum status status = next_in_pass(source, &time_ns);

    if (status == STATUS_END && source->spec.loop && source->number && !stop_requested) {
        status = restart(source);
        if (!status)
            status = next_in_pass(source, &time_ns);
    }
    if (status == STATUS_END && !source->number && !stop_requested)
        return fail("%s holds no frames", source->input.name ? source->input.name : "the stream");
    if (status)
        return status;
    stamp(source, time_ns);
    return source->number ? STATUS_OK : check_first_frame_fits(source);
}

static enum status read_raw(struct source *source)
{
    const struct picture *picture = &source->picture;
    size_t size = input_read(&source->input, picture->bytes, picture->size);

    if (size == picture->size || source->input.status)
        return source->input.status;
    return fail("%s: %s left over after %s; %s takes %zu bytes, so the last frame is cut off, or "
                "--format or --size is wrong",
                source->input.name, text_count(size, "byte").chars,
                text_count(source->number, "whole frame").chars, text_desc(&picture->desc, 0).chars,
                picture->size);
}

enum status source_read(struct source *source)
{
    enum status status = STATUS_OK;

    if (source->kind == SOURCE_PATTERN)
        picture_draw_pattern(&source->picture, source->number);
    else if (source->kind == SOURCE_RAW)
        status = read_raw(source);
    else if (source->kind == SOURCE_DECODER)
        status = decoder_read(source->decoder, &source->picture);
    else if (y4m_read_pixels(&source->y4m, source->picture.bytes) < 0)
        status = y4m_failure(source);
    source->number++;
    return status;
}
