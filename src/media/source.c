#include "media/source.h"

#include "media/text.h"
#include "media/url.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define VIDEO4LINUX_MAJOR 81
#define LONGEST_SIGNATURE 16

static bool is_camera(const char *path)
{
    struct stat info;

    return stat(path, &info) == 0 && S_ISCHR(info.st_mode) &&
           major(info.st_rdev) == VIDEO4LINUX_MAJOR;
}

static enum media_result open_pattern(struct source *source)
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
    enum media_result status =
        media_check(source->context,
                    picture_pack(&source->picture, spec->format ? spec->format : GPURING_YUV420P));
    if (status)
        return status;

    bool yuv = image->planes > 1 || strchr(picture_components(&source->picture, 0, 0).letters, 'U');
    image->range = yuv ? GPURING_RANGE_LIMITED : GPURING_RANGE_FULL;
    image->matrix = yuv ? 6 : 0; /* BT.601 */
    return MEDIA_OK;
}

static enum media_result refuse_raw_flags(struct source *source, const char *name)
{
    return media_fail_usage(
        source->context,
        "%s gives its own format and size: --format and --size are for raw frames, "
        "a camera or the pattern",
        name);
}

static enum media_result open_raw(struct source *source)
{
    struct input *input = &source->input;

    source->kind = SOURCE_RAW;
    source->picture.desc.image.width = source->spec.size.width;
    source->picture.desc.image.height = source->spec.size.height;
    enum media_result status =
        media_check(source->context, picture_pack(&source->picture, source->spec.format));
    if (status || (!input->seekable && source->picture.size < LONGEST_SIGNATURE))
        return status;

    /* Read as raw, these would go out as noise. */
    if (input_has_signature(input, 0, Y4M_MAGIC " ") ||
        input_has_signature(input, 0, "\x89PNG\r\n") || input_has_signature(input, 4, "ftyp") ||
        input_has_signature(input, 0, "\x1a\x45\xdf\xa3") /* Matroska and WebM */ ||
        input_has_signature(input, 6, "JFIF") || input_has_signature(input, 6, "Exif") ||
        input_has_signature(input, 8, "AVI LIST"))
        return refuse_raw_flags(source, input->name);
    return input->status;
}

static size_t read_input(void *input, void *bytes, size_t size)
{
    return input_read(input, bytes, size);
}

static enum media_result load_ffmpeg(struct source *source, const char *name)
{
    struct ffmpeg_problem problem;

    source->ffmpeg = ffmpeg_module_load(&problem);
    if (source->ffmpeg)
        return MEDIA_OK;
    return media_fail(
        source->context,
        "%s is not Y4M, and %s. For raw frames give --format and --size; for anything "
        "else, pipe it through 'ffmpeg -i FILE -f yuv4mpegpipe -'",
        name, problem.text);
}

static enum media_result open_encoded(struct source *source)
{
    struct decoder_options options = {.context = source->context,
                                      .spec = &source->spec,
                                      .name = source->input.name,
                                      .input = &source->input};
    enum media_result status = load_ffmpeg(source, options.name);

    return status ? status : source->ffmpeg->open_file(&options, &source->decoder);
}

/* A file of that very name wins. */
static bool names_a_series(const char *path)
{
    const char *percent = strrchr(path, '%');

    return percent && percent[1 + strspn(percent + 1, "0123456789")] == 'd' &&
           access(path, F_OK) != 0 && !may_hold_password(path);
}

static enum media_result open_series(struct source *source)
{
    struct decoder_options options = {
        .context = source->context, .spec = &source->spec, .name = source->spec.path};

    source->kind = SOURCE_DECODER;
    if (source->spec.format || source->spec.size.width)
        return refuse_raw_flags(source, "a series of images");
    enum media_result status = load_ffmpeg(source, options.name);
    return status ? status : source->ffmpeg->open_file(&options, &source->decoder);
}

static enum media_result open_camera(struct source *source)
{
    struct decoder_options options = {
        .context = source->context, .spec = &source->spec, .name = source->spec.path};
    enum media_result status = load_ffmpeg(source, options.name);

    return status ? status : source->ffmpeg->open_v4l2(&options, &source->decoder);
}

static enum media_result open_url(struct source *source)
{
    struct url_name name = url_without_password(source->spec.path);
    struct decoder_options options = {
        .context = source->context, .spec = &source->spec, .name = name.chars};

    if (source->spec.format || source->spec.size.width)
        return refuse_raw_flags(source, "a URL");
    enum media_result status = load_ffmpeg(source, HAVE_FFMPEG ? options.name : "a URL");
    return status ? status : source->ffmpeg->open_network(&options, &source->decoder);
}

static void close_decoder(struct source *source)
{
    if (source->decoder)
        source->ffmpeg->close(source->decoder);
    source->decoder = NULL;
}

/* Finds out what an input holds, from its start. */
static enum media_result start_pass(struct source *source)
{
    struct input *input = &source->input;

    if (!input_has_more(input))
        return input->status ? input->status
                             : media_fail(source->context, "%s is empty", input->name);
    if (source->spec.format)
        return open_raw(source);
    if (input_has_signature(input, 0, "YUV4MPEG") || has_extension(input->name, ".y4m")) {
        source->kind = SOURCE_Y4M;
        source->y4m = (struct y4m_reader){.read = read_input, .context = input};
        return MEDIA_OK;
    }
    source->kind = SOURCE_DECODER;
    return input->status ? input->status : open_encoded(source);
}

enum media_result source_open(struct source *source, struct media_context *context,
                              const struct source_spec *spec)
{
    *source = (struct source){.context = context, .spec = *spec, .input.fd = -1};
    if (!spec->path)
        return open_pattern(source);

    bool camera = is_camera(spec->path);
    if (spec->compressed_format && !camera)
        return media_fail_usage(source->context, "only a Video4Linux camera can be asked for %s",
                                spec->compressed_format);
    if (camera || is_url(spec->path)) {
        source->kind = SOURCE_DECODER;
        if (spec->loop)
            return media_fail_usage(source->context,
                                    "--loop needs a regular file, not a camera or a URL");
        enum media_result status = camera ? open_camera(source) : open_url(source);
        source->live = !status && source->ffmpeg->is_live(source->decoder);
        return status;
    }
    if (names_a_series(spec->path))
        return open_series(source);
    if (!spec->format != !spec->size.width)
        return media_fail_usage(source->context, "raw frames need both --format and --size");

    enum media_result status = input_open(&source->input, context, spec->path, spec->timeout_ns);
    if (status)
        return status;
    if (isatty(source->input.fd))
        return media_fail_usage(source->context,
                                "%s is a terminal: give a FILE, pipe frames in, or use --pattern",
                                source->input.name);
    if (spec->loop && !source->input.seekable)
        return media_fail_usage(source->context,
                                "--loop needs a regular file with frames in it, and %s is not one",
                                source->input.name);
    return start_pass(source);
}

void source_close(struct source *source)
{
    close_decoder(source);
    input_close(&source->input);
    if (source->converter)
        source->ffmpeg->free_converter(source->converter);
    free(source->scratch);
    source->converter = NULL;
    source->scratch = NULL;
}

static enum media_result y4m_failure(struct source *source)
{
    const struct input *input = &source->input;

    return input->status ? input->status
                         : media_fail(source->context, "%s: %s", input->name, source->y4m.error);
}

static void mention_orientation(struct source *source)
{
    uint8_t orientation = source->picture.desc.image.orientation;

    if (orientation > GPURING_UPRIGHT && orientation != source->orientation)
        media_say(source->context, MEDIA_EVENT,
                  "the pixels stay as stored, and their orientation says: %s to see them upright",
                  text_orientation(orientation));
    source->orientation = orientation;
}

static enum media_result next_decoded(struct source *source, int64_t *time_ns)
{
    struct decoded_frame frame;
    enum media_result status = source->ffmpeg->next(source->decoder, &source->picture, &frame);

    if (status)
        return status;
    *time_ns = frame.time_ns;
    source->number += frame.missed;
    source->missed = frame.missed;
    source->damaged = frame.damaged;
    source->capture_time_ns = frame.capture_time_ns;
    source->capture_clock = frame.capture_clock;
    mention_orientation(source);
    source->decoded_by = frame.by_gpu ? GPURING_DECODER_GPU : GPURING_DECODER_CPU;
    source->on_gpu = frame.on_gpu;
    if (*frame.why_cpu && strcmp(frame.why_cpu, source->why_cpu.chars) != 0) {
        media_say(source->context, MEDIA_EVENT, "decoding on the CPU: %s", frame.why_cpu);
        source->why_cpu = text_format("%s", frame.why_cpu);
    }
    if (frame.converted_from && frame.converted_from != source->converted_from) {
        media_say(source->context, MEDIA_EVENT, "converting %s, which rings do not have, to %s",
                  frame.converted_from, frame.converted_to);
        source->converted_from = frame.converted_from;
    }
    return MEDIA_OK;
}

static enum media_result next_in_pass(struct source *source, int64_t *time_ns)
{
    int more = 1;

    *time_ns = GPURING_NO_TIME;
    if (source->kind == SOURCE_DECODER)
        return next_decoded(source, time_ns);
    if (source->kind == SOURCE_RAW)
        more = input_has_more(&source->input);
    if (source->kind == SOURCE_Y4M) {
        more = y4m_next_frame(&source->y4m);
        source->picture.desc = source->y4m.desc;
        source->picture.size = source->y4m.frame_size;
    }
    if (more < 0 || source->input.status)
        return y4m_failure(source);
    return more ? MEDIA_OK : MEDIA_END;
}

static enum media_result restart(struct source *source)
{
    if (source->decoder && !source->ffmpeg->can_rewind(source->decoder))
        close_decoder(source);
    source->restarted = true;
    if (source->input.fd < 0)
        return open_series(source);
    if (input_seek(&source->input, 0) < 0)
        return media_fail(source->context, "cannot go back to the start of %s", source->input.name);
    return source->decoder ? source->ffmpeg->rewind(source->decoder) : start_pass(source);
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
static enum media_result check_first_frame_fits(struct source *source)
{
    const struct input *input = &source->input;
    int64_t left = input_size(input) - input_position(input);

    if (source->kind == SOURCE_DECODER || !input->seekable || left >= (int64_t)source->picture.size)
        return MEDIA_OK;
    return media_fail(source->context,
                      "%s: frame 1 is cut off: %s takes %zu bytes, and only %" PRId64 " are there",
                      input->name, text_desc(&source->picture.desc, 0).chars, source->picture.size,
                      left);
}

static enum media_result find_next(struct source *source)
{
    int64_t time_ns;
    enum media_result status = next_in_pass(source, &time_ns);

    if (status == MEDIA_END && source->spec.loop && source->number &&
        !media_interrupted(source->context)) {
        status = restart(source);
        if (!status)
            status = next_in_pass(source, &time_ns);
    }
    if (status == MEDIA_END && !source->number && !media_interrupted(source->context))
        return media_fail(source->context, "%s holds no frames",
                          source->input.name ? source->input.name : "the stream");
    if (status)
        return status;
    stamp(source, time_ns);
    return source->number ? MEDIA_OK : check_first_frame_fits(source);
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
        source->input.name, text_count(size, "byte").chars,
        text_count(source->number, "whole frame").chars, text_desc(&picture->desc, 0).chars,
        picture->size);
}

/* Reads a frame that comes from no decoder. */
static enum media_result read_plain(struct source *source)
{
    if (source->kind == SOURCE_RAW)
        return read_raw(source);
    if (source->kind == SOURCE_PATTERN)
        picture_draw_pattern(&source->picture, source->number);
    else if (y4m_read_pixels(&source->y4m, source->picture.bytes) < 0)
        return y4m_failure(source);
    return MEDIA_OK;
}

static enum media_result read_to_scratch(struct source *source)
{
    if (source->scratch_size < source->picture.size) {
        free(source->scratch);
        source->scratch = malloc(source->picture.size);
        source->scratch_size = source->scratch ? source->picture.size : 0;
    }
    if (!source->scratch)
        return media_fail(source->context, "out of memory");
    source->picture.bytes = source->scratch;
    return read_plain(source);
}

static enum media_result convert_plain(struct source *source)
{
    struct ffmpeg_problem problem;

    if (!source->ffmpeg && !(source->ffmpeg = ffmpeg_module_load(&problem)))
        return media_fail(source->context, "cannot convert frames: %s", problem.text);

    enum media_result status = read_to_scratch(source);
    if (status)
        return status;
    source->unconverted = source->picture;
    return source->ffmpeg->convert(&source->converter, source->context, &source->unconverted,
                                   source->spec.output_format, &source->picture);
}

enum media_result source_next(struct source *source)
{
    uint32_t wanted = source->spec.output_format;

    if (source->unconverted.size)
        source->picture = source->unconverted;
    source->unconverted.size = 0;

    enum media_result status = find_next(source);
    if (status || !wanted || wanted == source->picture.desc.image.format)
        return status;
    return convert_plain(source);
}

enum media_result source_read(struct source *source)
{
    enum media_result status = MEDIA_OK;

    if (source->unconverted.size)
        source->ffmpeg->read_converted(source->converter, &source->picture);
    else if (source->kind == SOURCE_DECODER)
        status = source->ffmpeg->read(source->decoder, &source->picture);
    else
        status = read_plain(source);
    source->number++;
    return status;
}

enum media_result source_copy_to_slot(struct source *source, struct gpuring_frame *frame,
                                      gpuring_stream *stream)
{
    *stream = GPURING_NO_STREAM;
    source->number++;
    if (!source->on_gpu || frame->capacity < source->picture.size)
        return media_fail(source->context, "the frame is not on the GPU, or does not fit the slot");
    frame->desc = source->picture.desc;
    return source->ffmpeg->copy_to_slot(source->decoder, frame, stream);
}

enum media_result source_skip(struct source *source)
{
    bool unread =
        (source->kind == SOURCE_RAW || source->kind == SOURCE_Y4M) && !source->unconverted.size;
    enum media_result status = unread ? read_to_scratch(source) : MEDIA_OK;

    source->number++;
    return status;
}
