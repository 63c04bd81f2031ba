#include "media/source.h"

#include "media/ffmpeg_module.h"
#include "media/gpu.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define VIDEO4LINUX_MAJOR 81

/* == Choosing the kind == */

static bool is_camera(const char *path)
{
    struct stat info;

    return stat(path, &info) == 0 && S_ISCHR(info.st_mode) &&
           major(info.st_rdev) == VIDEO4LINUX_MAJOR;
}

/* A file of that very name wins. */
static bool names_a_series(const char *path)
{
    const char *percent = strrchr(path, '%');

    return percent && percent[1 + strspn(percent + 1, "0123456789")] == 'd' &&
           access(path, F_OK) != 0 && !may_hold_password(path);
}

static enum path_type type_of(const char *path)
{
    if (is_camera(path))
        return PATH_CAMERA;
    if (is_url(path))
        return PATH_URL;
    return names_a_series(path) ? PATH_SERIES : PATH_FILE;
}

static enum media_result check_spec(const struct source *source)
{
    const struct source_spec *spec = &source->spec;
    enum path_type type = source->path_type;

    if (spec->compressed_format && type != PATH_CAMERA)
        return media_fail_usage(source->context, "only a Video4Linux camera can be asked for %s",
                                spec->compressed_format);
    if (spec->loop && (type == PATH_CAMERA || type == PATH_URL))
        return media_fail_usage(source->context,
                                "--loop needs a regular file, not a camera or a URL");
    if ((spec->format || spec->size.width) && (type == PATH_URL || type == PATH_SERIES))
        return media_fail_usage(source->context, "%s " NOT_RAW_FRAMES,
                                type == PATH_URL ? "a URL" : "a series of images");
    if (type == PATH_FILE && !spec->format != !spec->size.width)
        return media_fail_usage(source->context, "raw frames need both --format and --size");
    return MEDIA_OK;
}

static enum media_result open_input(struct source *source)
{
    struct input *input = &source->input;
    enum media_result status =
        input_open(input, source->context, source->spec.path, source->spec.timeout_ns);

    if (status)
        return status;
    source->name = input->name;
    if (isatty(input->fd))
        return media_fail_usage(source->context,
                                "%s is a terminal: give a FILE, pipe frames in, or use --pattern",
                                input->name);
    if (source->spec.loop && !input->seekable)
        return media_fail_usage(source->context,
                                "--loop needs a regular file with frames in it, and %s is not one",
                                input->name);
    return MEDIA_OK;
}

static void close_kind(struct source *source)
{
    if (source->state && source->kind->close)
        source->kind->close(source);
    free(source->state);
    source->state = NULL;
}

static enum media_result open_kind(struct source *source, const struct source_kind *kind)
{
    if (kind != source->kind) {
        close_kind(source);
        source->kind = kind;
        if (kind->state_size && !(source->state = calloc(1, kind->state_size)))
            return media_fail(source->context, "out of memory");
    }
    return kind->open ? kind->open(source) : MEDIA_OK;
}

static enum media_result open_encoded(struct source *source)
{
    struct ffmpeg_problem problem;

    if (source->ffmpeg || (source->ffmpeg = ffmpeg_module_load(&problem)))
        return open_kind(source, source->ffmpeg->encoded_source);
    return media_fail(
        source->context,
        "%s is not Y4M, and %s. For raw frames give --format and --size; for anything "
        "else, pipe it through 'ffmpeg -i FILE -f yuv4mpegpipe -'",
        source->name, problem.text);
}

/* Finds out what the path holds, from its start. */
static enum media_result start_pass(struct source *source)
{
    struct input *input = &source->input;

    if (source->path_type != PATH_FILE)
        return open_encoded(source);
    if (!input_has_more(input))
        return input->status ? input->status
                             : media_fail(input->context, "%s is empty", input->name);
    if (source->spec.format)
        return open_kind(source, &raw_source);
    if (input_has_signature(input, 0, "YUV4MPEG") || has_extension(input->name, ".y4m"))
        return open_kind(source, &y4m_source);
    return input->status ? input->status : open_encoded(source);
}

enum media_result source_open(struct source *source, struct media_context *context,
                              const struct source_spec *spec)
{
    *source =
        (struct source){.context = context, .spec = *spec, .name = spec->path, .input.fd = -1};
    if (!spec->path)
        return open_kind(source, &pattern_source);
    source->path_type = type_of(spec->path);
    if (source->path_type == PATH_URL) {
        source->address = url_without_password(spec->path);
        source->name = source->address.chars;
    }

    enum media_result status = check_spec(source);
    if (!status && source->path_type == PATH_FILE)
        status = open_input(source);
    return status ? status : start_pass(source);
}

void source_close(struct source *source)
{
    close_kind(source);
    input_close(&source->input);
    if (source->scaler)
        source->ffmpeg->free_scaler(source->scaler);
    free(source->read_ahead);
    source->scaler = NULL;
    source->read_ahead = NULL;
}

/* == Frames == */

static enum media_result next_in_pass(struct source *source)
{
    source->picture = (struct picture){0};
    source->facts = (struct picture_facts){.source_number = source->next_number,
                                           .source_time_ns = GPURING_NO_TIME};
    return source->kind->next(source);
}

static enum media_result first_in_new_pass(struct source *source)
{
    if (source->path_type == PATH_FILE && input_seek(&source->input, 0) < 0)
        return media_fail(source->context, "cannot go back to the start of %s", source->name);

    enum media_result status = start_pass(source);
    if (!status)
        status = next_in_pass(source);
    if (source->facts.source_time_ns != GPURING_NO_TIME)
        source->loop_offset_ns = source->next_time_ns - (double)source->facts.source_time_ns;
    return status;
}

static void place_in_time(struct source *source)
{
    struct gpuring_image *image = &source->picture.desc.image;
    int64_t *time_ns = &source->facts.source_time_ns;
    bool timed = *time_ns != GPURING_NO_TIME;

    if (!image->rate_num) {
        image->rate_num = source->spec.rate.num;
        image->rate_den = source->spec.rate.den;
    }
    if (timed)
        source->next_time_ns = (double)*time_ns + source->loop_offset_ns;

    /* Only an absurd rate or timestamp takes the time out of range. */
    bool in_range = source->next_time_ns > -9e18 && source->next_time_ns < 9e18;
    if (in_range && (timed ? source->loop_offset_ns != 0 : image->rate_num != 0))
        *time_ns = (int64_t)(source->next_time_ns + 0.5);
    if (image->rate_num)
        source->next_time_ns += 1e9 * image->rate_den / image->rate_num;
}

/* A wrong size shows here, before a ring is made for it. */
static enum media_result check_first_frame_fits(const struct input *input,
                                                const struct picture *picture)
{
    int64_t left = input_size(input) - input_position(input);

    if (!input->seekable || left >= (int64_t)picture->size)
        return MEDIA_OK;
    return media_fail(input->context,
                      "%s: frame 1 is cut off: %s takes %zu bytes, and only %" PRId64 " are there",
                      input->name, text_desc(&picture->desc, 0).chars, picture->size, left);
}

/* A decoder's frames come in the wanted format already. */
static enum media_result convert(struct source *source)
{
    uint32_t format = source->spec.output_format;
    struct ffmpeg_problem problem;

    if (!format || format == source->picture.desc.image.format)
        return MEDIA_OK;
    if (!source->ffmpeg && !(source->ffmpeg = ffmpeg_module_load(&problem)))
        return media_fail(source->context, "cannot convert frames: %s", problem.text);

    enum media_result status = source_read_ahead(source);
    if (!status)
        status =
            source->ffmpeg->convert(source->context, &source->scaler, &source->picture, format);
    source->read_ahead = source->picture.bytes;
    return status;
}

enum media_result source_next(struct source *source)
{
    bool first = !source->next_number;

    free(source->read_ahead);
    source->read_ahead = NULL;

    enum media_result status = next_in_pass(source);
    bool ended = status == MEDIA_END && !media_interrupted(source->context);
    if (ended && first)
        return media_fail(source->context, "%s holds no frames", source->name);
    if (ended && source->spec.loop)
        status = first_in_new_pass(source);
    if (!status && first && source->kind->pixels_follow)
        status = check_first_frame_fits(&source->input, &source->picture);
    if (status)
        return status;

    source->facts.source_number += source->missed;
    source->next_number = source->facts.source_number + 1;
    place_in_time(source);
    return convert(source);
}

enum media_result source_read(struct source *source)
{
    const struct picture *picture = &source->picture;

    if (!source->read_ahead)
        return gpu_of_picture(picture) ? gpu_download(source->context, picture)
                                       : source->kind->read(source);
    memcpy(picture->bytes, source->read_ahead, picture->size);
    return MEDIA_OK;
}

enum media_result source_read_ahead(struct source *source)
{
    if (source->read_ahead)
        return MEDIA_OK;

    enum media_result status = picture_allocate(source->context, &source->picture);
    if (!status)
        status = source_read(source);
    source->read_ahead = source->picture.bytes;
    return status;
}
