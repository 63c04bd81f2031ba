#include "commands/commands.h"
#include "media/clock.h"
#include "media/ffmpeg_module.h"
#include "media/frame_clock.h"
#include "stream/reader_json.h"
#include "toolkit/console.h"
#include "toolkit/media_io.h"

#include <inttypes.h>
#include <string.h>

#define Y4M_DEFAULT_RATE 25 /* as players take a header with none */
#define Y4M_SLACK_SECONDS 0.5
#define Y4M_SLACK_SHARE 0.05

static struct stats stats;
static struct reader reader = {.timeout_ns = GPURING_FOREVER, .stats = &stats};
static const struct ffmpeg_module *ffmpeg;
static struct video_writer *video;
static struct frame_clock frame_clock;
static const char *path, *encoder;
static uint64_t count = UINT64_MAX;
static bool overwrite, raw, lossy, latest, json, is_picture;

static const struct flag flags[] = {
    {"output", "FILE", ".mp4, .mov, .mkv, .y4m, - for Y4M, .png, .jpg, or raw", parse_string,
     .target = &path, .letter = 'o'},
    {"overwrite", NULL, "replace FILE if it exists", parse_switch, .target = &overwrite},
    {"raw", NULL, "write packed raw frames whatever the name", parse_switch, .target = &raw},
    {"encoder", "NAME", "FFmpeg's encoder for a video, such as libx264:crf=18", parse_string,
     .target = &encoder},
    {"json", NULL, "print each frame's id and facts, and then the totals", parse_switch,
     .target = &json},
    {"lossy", NULL, "lose the oldest frames rather than slow the producer", parse_switch,
     .target = &lossy},
    {"latest", NULL, "always take the newest frame, and never slow the producer", parse_switch,
     .target = &latest},
    {"group", "NAME", "share the frames with the other readers of this group", parse_string,
     .target = &reader.group},
    {"durable", NULL, "keep the group's frames while it has no reader", parse_switch,
     .target = &reader.durable},
    {"producers", "N", "read until N producers have come and gone", parse_number,
     .target = &reader.producers, .min = 1, .max = GPURING_MAX_MEMBERS},
    {"newest", NULL, "start at the newest frame, not the next one", parse_switch,
     .target = &reader.newest},
    {"oldest", NULL, "start at the oldest frame that the ring still has", parse_switch,
     .target = &reader.oldest},
    {"follow", NULL, "carry on when a producer ends, crashes or is replaced", parse_switch,
     .target = &reader.follow},
    {"count", "N", "stop after N frames", parse_number, .target = &count, .min = 1,
     .max = UINT64_MAX},
    {"timeout", "SECONDS", "give up when the ring or a frame takes this long", parse_seconds,
     .target = &reader.timeout_ns},
    {0},
};

/* A latest reader is a preview, which is not played again. */
static void warn_if_rate_misleads(void)
{
    static bool warned;
    const struct gpuring_image *image = &reader.picture.desc.image;
    double period =
        image->rate_num ? (double)image->rate_den / image->rate_num : 1.0 / Y4M_DEFAULT_RATE;
    double played = (double)(frame_clock.frames - 1) * period;
    double real = (double)frame_clock.elapsed_ns / SECOND;
    double slack = Y4M_SLACK_SECONDS + Y4M_SLACK_SHARE * real;

    if (warned || latest || reader.facts.source_time_ns == GPURING_NO_TIME ||
        (played <= real + slack && real <= played + slack))
        return;
    say("Y4M has no timestamps, so the %.1f s so far will play in %.1f s; an .mp4 or .mkv file "
        "keeps the frames' times",
        real, played);
    warned = true;
}

static enum status write_frame(struct output *output)
{
    struct frame_times times = {.source_ns = reader.facts.source_time_ns,
                                .seen_ns = reader.facts.publish_time_ns};
    int64_t step_ns = frame_clock_step(&frame_clock, times);

    output_file_note_ring(&output->file, reader.ring);
    if (video)
        return check_media(output->context, ffmpeg->write_video(video, &reader.picture, step_ns));
    if (is_picture)
        return check_media(output->context, ffmpeg->write_image(output, &reader.picture));

    enum status status = media_io_write_frame(output, &reader.picture);
    if (!status && output->y4m)
        warn_if_rate_misleads();
    return status;
}

/* A gap that no frame follows belongs to no one worker, so only the group's totals have it. */
static void say_totals(void)
{
    const struct gpuring_member_info *group = &reader.totals;

    stats_say_summary(&stats);
    if (reader.group && group->role == GPURING_WORKER)
        say("its group has taken %s in all, with %" PRIu64 " skipped, %" PRIu64 " lost and %" PRIu64
            " dropped by the producer",
            text_count(group->received, "frame").chars, group->skipped, group->lost,
            group->source_dropped);
}

static enum status receive_all(struct output *output)
{
    enum status status = STATUS_OK;

    while (!status && stats.frames < count) {
        status = reader_next(&reader);
        if (stats.frames == count)
            reader_leave(&reader);
        if (!status && output)
            status = write_frame(output);
        if (!status && json)
            status = reader_print_frame(&reader);
    }
    reader_leave(&reader);
    if (reader.joined_ns)
        say_totals();
    if (reader.joined_ns && json && exit_code(reader_print_totals(&reader)))
        status = STATUS_ERROR;
    reader_close(&reader);
    return reader.producer_crashed && exit_code(status) == 0 ? STATUS_CRASHED : status;
}

/* Raw frames would pass for a broken file of the kind that the name promises. */
static enum status check_name(void)
{
    if (is_picture && count != 1)
        return fail_usage(
            "a PNG or JPEG holds one frame: add --count 1, or use 'gpuring snapshot'");
    if (path && !raw && names_other_format(path))
        return fail_usage("recv does not write %s files: name a .mp4, .mov, .mkv, .y4m, .png or "
                          ".jpg file, or add --raw for bare frames",
                          strrchr(path, '.'));
    return STATUS_OK;
}

static enum status run(char **operands)
{
    struct ffmpeg_problem problem;
    struct media_context context;
    struct output output;

    if (lossy + latest + (reader.group != NULL) > 1)
        return fail_usage("give only one of --lossy, --latest and --group");
    if (reader.newest && reader.oldest)
        return fail_usage("give either --newest or --oldest");
    if (reader.oldest && (latest || reader.group))
        return fail_usage("--oldest does not go with --latest or --group");
    if (reader.durable && !reader.group)
        return fail_usage("--durable needs --group");
    if (raw && !path)
        return fail_usage("--raw needs -o FILE");
    if (overwrite && !path)
        return fail_usage("--overwrite needs -o FILE");
    if (json && path && strcmp(path, "-") == 0)
        return fail_usage("--json and -o - cannot share standard output");
    bool is_video = path && !raw && video_muxer_for(path);
    if (encoder && !is_video)
        return fail_usage("--encoder needs -o with a name that ends in .mp4, .mov or .mkv");
    reader.needs_sdr = is_picture = path && !raw && names_picture(path);
    if (check_name())
        return STATUS_USAGE;
    if ((is_video || is_picture) && !(ffmpeg = ffmpeg_module_load(&problem)))
        return fail("cannot write a %s, since %s. Name a .y4m file, or use 'gpuring record'",
                    is_video ? "video" : "picture", problem.text);
    if (reader.follow && console_never_wait())
        return STATUS_ERROR;
    reader.name = operands[0];
    reader.role = lossy ? GPURING_LOSSY : latest ? GPURING_LATEST : GPURING_LOSSLESS;
    if (reader.group)
        reader.role = GPURING_WORKER;
    if (!path)
        return receive_all(NULL);

    enum status status = media_io_begin(&context);
    if (status)
        return status;
    status = check_media(&context, output_open(&output, &context, path,
                                               overwrite ? EXISTING_OVERWRITE : EXISTING_REFUSE,
                                               !raw && names_y4m(path)));
    reader.download = true;
    if (!status && is_video)
        status = check_media(&context, ffmpeg->open_video(&output, encoder, &video));
    if (!status)
        status = receive_all(&output);
    if (video && exit_code(check_media(&context, ffmpeg->close_video(video))))
        status = STATUS_ERROR;
    if (!output.file.started && exit_code(status) == 0)
        say("no frame came, so nothing was written to %s", output.file.name);
    status = media_io_close_output(&output, status);
    media_io_end(&context);
    return status;
}

const struct command recv_command = {
    .name = "recv",
    .operands = "NAME",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "read frames into a file or a pipe, or just count them",
    .details = "Reads the ring NAME, and waits for it if need be. Without -o it only counts.\n"
               "By default it gets every frame, and any producer but a camera waits for it.\n",
    .examples = "  gpuring recv cam0 --count 300\n"
                "  gpuring recv cam0 -o clip.y4m\n"
                "  gpuring recv cam0 --latest -o - | ffplay -\n"
                "  gpuring recv cam0 --lossy --follow -o recording.mp4\n",
    .flags = {flags},
    .run = run,
};
