#include "commands/commands.h"
#include "media/ffmpeg_module.h"
#include "stream/reader.h"
#include "toolkit/console.h"
#include "toolkit/media_io.h"
#include "toolkit/signals.h"

#include <errno.h>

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
static bool allow_stale;

static const struct flag flags[] = {
    {"output", "FILE", "a .png, .jpg, .y4m or .raw file, or - for Y4M", parse_string,
     .target = &path, .letter = 'o'},
    {"timeout", "SECONDS", "how long to wait for the ring and a frame (default 5)", parse_seconds,
     .target = &reader.timeout_ns},
    {"allow-stale", NULL, "save the last picture of a source that crashed or is off", parse_switch,
     .target = &allow_stale},
    {0},
};

/* The ending that follows the newest frame comes next. */
static bool has_crashed(void)
{
    struct gpuring_frame *frame;
    int result = gpuring_acquire(reader.consumer, GPURING_NO_STREAM, 0, &frame);

    if (result == 0)
        gpuring_release(frame, GPURING_NO_STREAM);
    return result == -EOWNERDEAD;
}

static bool all_sources_are_retrying(void)
{
    struct gpuring_status ring = {.struct_size = sizeof ring};
    struct gpuring_source_info source = {.struct_size = sizeof source};
    uint32_t count = 0;

    gpuring_get_status(reader.ring, &ring);
    for (uint32_t id = 0; id < ring.member_ids; id++)
        count += gpuring_get_source(reader.ring, id, &source) == 0 &&
                 source.state == GPURING_SOURCE_RETRYING;
    return count && count >= ring.producers;
}

static enum status check_source(void)
{
    struct text age = text_duration(now_ns() - reader.facts.publish_time_ns);
    bool must_check = !allow_stale && reader.facts.publish_time_ns < reader.joined_ns;
    bool crashed = must_check && has_crashed();

    if (!crashed && !(must_check && all_sources_are_retrying())) {
        say("the picture is %s old", age.chars);
        return STATUS_OK;
    }
    fail("the source of ring '%s' %s, and its last picture is %s old; --allow-stale saves that",
         reader.name, crashed ? "crashed or failed" : "is off and being retried", age.chars);
    return crashed ? STATUS_CRASHED : STATUS_ERROR;
}

static enum status take_frame(struct output *output)
{
    enum status status = reader_next(&reader);

    if (!status) {
        output_file_note_ring(&output->file, reader.ring);
        status = check_source();
    }
    reader_leave(&reader);
    if (status == STATUS_END && !stop_requested)
        return fail("the stream has ended, and ring '%s' holds no frame", reader.name);
    return status;
}

static enum status run(char **operands)
{
    const struct ffmpeg_module *ffmpeg = NULL;
    struct ffmpeg_problem problem;
    struct media_context context;
    struct output output;

    if (!path)
        return fail_usage("-o FILE is missing");
    bool encoded = names_picture(path);
    if (!encoded && !names_y4m(path) && !has_extension(path, ".raw"))
        return fail_usage("the name '%s' must end in .png, .jpg, .jpeg, .y4m or .raw", path);
    if (encoded)
        ffmpeg = ffmpeg_module_load(&problem);
    if (encoded && !ffmpeg)
        return fail("cannot write PNG or JPEG, since %s. Name a .y4m or .raw file", problem.text);

    reader.name = operands[0];
    reader.needs_sdr = encoded;
    enum status status = media_io_begin(&context);
    if (status)
        return status;
    status = check_media(&context,
                         output_open(&output, &context, path, EXISTING_REPLACE, names_y4m(path)));
    if (!status)
        status = take_frame(&output);
    if (!status && encoded)
        status = check_media(&context, ffmpeg->write_image(&output, &reader.picture));
    else if (!status)
        status = media_io_write_frame(&output, &reader.picture);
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
    .details = "Saves the newest frame of the ring NAME, without slowing its stream, and says\n"
               "how old it is. PNG and JPEG are turned upright, and need FFmpeg's libraries.\n",
    .examples = "  gpuring snapshot cam0 -o now.png\n"
                "  gpuring snapshot cam0 -o now.y4m --timeout 30\n",
    .flags = {flags},
    .run = run,
};
