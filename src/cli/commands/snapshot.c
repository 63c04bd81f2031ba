#include "commands/commands.h"
#include "media/ffmpeg_module.h"
#include "stream/reader.h"
#include "toolkit/console.h"
#include "toolkit/media_io.h"
#include "toolkit/signals.h"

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
    bool encoded =
        has_extension(path, ".png") || has_extension(path, ".jpg") || has_extension(path, ".jpeg");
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
        status = check_media(&context, ffmpeg->write_image(&output, &reader.picture));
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
