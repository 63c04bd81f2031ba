#include "commands/commands.h"
#include "media/ffmpeg_module.h"
#include "stream/reader.h"
#include "toolkit/console.h"
#include "toolkit/media_io.h"
#include "toolkit/signals.h"

#include <stdlib.h>

static struct stats stats;
static struct reader reader = {
    .role = GPURING_LATEST,
    .newest = true,
    .lossless_if_crowded = true,
    .download = true,
    .timeout_ns = 5 * SECOND,
    .stats = &stats,
};
static const char *path;

static const struct flag flags[] = {
    {"output", "FILE", "a .png, .jpg, .y4m or .raw file, or - for Y4M", parse_string,
     .target = &path, .letter = 'o'},
    {"timeout", "SECONDS", "how long to wait for the ring and a frame (default 5)", parse_seconds,
     .target = &reader.timeout_ns},
    {0},
};

static enum status take_frame(void)
{
    enum status status = reader_next(&reader);

    reader_leave(&reader);
    if (status == STATUS_END && !stop_requested)
        return fail("the stream has ended, and ring '%s' holds no frame", reader.name);
    return status;
}

static enum status write_image(const struct ffmpeg_module *ffmpeg, struct output *output,
                               const struct picture *picture, enum image_type type)
{
    struct text what = text_desc(&picture->desc, picture->size);
    uint8_t *bytes;
    size_t size;

    if (picture->desc.content != GPURING_IMAGE)
        return fail("the frame is %s, not an image; name a .raw file", what.chars);

    enum status status = check_media(
        output->context, ffmpeg->encode_image(output->context, picture, type, &bytes, &size));
    if (!status) {
        say("writing %s to %s as %s", what.chars, path, type == IMAGE_PNG ? "PNG" : "JPEG");
        status = check_media(output->context, output_write_bytes(output, bytes, size));
    }
    free(bytes);
    return status;
}

static enum status write_as_stored(struct output *output, const struct picture *picture)
{
    if (picture->desc.content == GPURING_IMAGE && picture->desc.image.orientation > GPURING_UPRIGHT)
        say("only PNG and JPEG are turned upright: %s to see this frame so",
            text_orientation(picture->desc.image.orientation));
    return media_io_write_frame(output, picture);
}

static enum status run(char **operands)
{
    const struct ffmpeg_module *ffmpeg = NULL;
    struct ffmpeg_problem problem;
    struct media_context context;
    struct output output;

    if (!path)
        return fail_usage("-o FILE is missing");
    bool png = has_extension(path, ".png");
    bool encoded = png || has_extension(path, ".jpg") || has_extension(path, ".jpeg");
    if (!encoded && !names_y4m(path) && !has_extension(path, ".raw"))
        return fail_usage("the name '%s' must end in .png, .jpg, .jpeg, .y4m or .raw", path);
    if (encoded)
        ffmpeg = ffmpeg_module_load(&problem);
    if (encoded && !ffmpeg)
        return fail("cannot write PNG or JPEG, since %s. Name a .y4m or .raw file", problem.text);

    reader.name = operands[0];
    enum status status = media_io_begin(&context);
    if (status)
        return status;
    status = check_media(&context, output_open(&output, &context, path, names_y4m(path)));
    output.whole_or_nothing = true;
    if (!status)
        status = take_frame();
    if (!status && encoded)
        status = write_image(ffmpeg, &output, &reader.picture, png ? IMAGE_PNG : IMAGE_JPEG);
    else if (!status)
        status = write_as_stored(&output, &reader.picture);
    reader_close(&reader);
    if (status == STATUS_END && stop_requested)
        status = fail("interrupted before a frame was saved");
    status = media_io_close_output(&output, status);
    media_io_end(&context);
    return status;
}

const struct command snapshot_command = {
    .name = "snapshot",
    .operands = "NAME -o FILE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "save the newest frame as an image",
    .details = "Saves the newest frame of the ring NAME, without slowing its stream. PNG and\n"
               "JPEG are turned upright, and need FFmpeg's libraries.\n",
    .examples = "  gpuring snapshot cam0 -o now.png\n"
                "  gpuring snapshot cam0 -o now.y4m --timeout 30\n",
    .flags = {flags},
    .run = run,
};
