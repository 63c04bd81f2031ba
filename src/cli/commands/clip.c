#include "commands/commands.h"
#include "media/text.h"
#include "recording/clip_source.h"
#include "stream/live_clip.h"
#include "toolkit/console.h"
#include "toolkit/json.h"
#include "toolkit/media_io.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define FURTHEST_AHEAD (60 * SECOND)
#define MOST_GAPS_SAID 20

static struct clip_request request = {.before_ns = 10 * SECOND, .after_ns = 5 * SECOND};
static struct moment at;
static const char *path, *from;
static int64_t timeout_ns = 5 * SECOND;
static bool overwrite, as_json;

static enum status parse_frame_id(const struct flag *flag, const char *value)
{
    struct gpuring_frame_id *id = flag->target;
    size_t ring_digits = strspn(value, "0123456789abcdefABCDEF");
    const char *sequence = value + ring_digits + (value[ring_digits] == ':');

    errno = 0;
    *id = (struct gpuring_frame_id){strtoull(value, NULL, 16), strtoull(sequence, NULL, 10)};
    if (!errno && ring_digits && id->ring && value[ring_digits] == ':' && *sequence &&
        !sequence[strspn(sequence, "0123456789")])
        return STATUS_OK;
    return fail_usage("--%s takes a frame's id, such as 9f3c51d20a7be441:1500, not '%s'",
                      flag->name, value);
}

static enum status parse_from(const struct flag *flag, const char *value)
{
    return from ? fail_usage("give --from once, with all the files after it")
                : parse_string(flag, value);
}

static const struct flag flags[] = {
    {"output", "FILE", "a .mp4, .mov or .mkv file", parse_string, .target = &path, .letter = 'o'},
    {"before", "SECONDS", "start this long before the event (default 10)", parse_seconds,
     .target = &request.before_ns},
    {"after", "SECONDS", "end this long after it (default 5)", parse_seconds,
     .target = &request.after_ns},
    {"at", "TIME", "the event's time, as 2026-12-31T08:15:00 (default now)", parse_time_of_day,
     .target = &at},
    {"frame", "ID", "the event's frame, by the id that 'recv --json' gives", parse_frame_id,
     .target = &request.frame},
    {"from", "FILE...", "cut it from files of 'record --encoded', at the time --at", parse_from,
     .target = &from},
    {"timeout", "SECONDS", "wait this long for a silent camera at the end (default 5)",
     parse_seconds, .target = &timeout_ns},
    {"overwrite", NULL, "replace a file that exists", parse_switch, .target = &overwrite},
    {"json", NULL, "describe the clip on standard output", parse_switch, .target = &as_json},
    {0},
};

static double seconds(int64_t ns)
{
    return (double)ns / 1e9;
}

static void say_report(const struct clip_report *report)
{
    struct text event = text_format("the event's frame is at %.3f s", seconds(report->position_ns));

    say("wrote %s: %.3f s, %s of %s; %s", path, seconds(report->duration_ns),
        text_count(report->frames, "frame").chars, gpuring_codec_name(report->codec),
        report->position_ns == GPURING_NO_TIME ? "the event's frame is not in it" : event.chars);
    for (size_t i = 0; i < report->gap_count && i < MOST_GAPS_SAID; i++)
        say("%s from %+.3f s to %+.3f s, counted from the event",
            report->gaps[i].damaged ? "the video is damaged" : "there is no video",
            seconds(report->gaps[i].from_ns), seconds(report->gaps[i].to_ns));
    if (report->gap_count > MOST_GAPS_SAID)
        say("there are %zu such gaps in all, which --json lists", report->gap_count);
}

/* Browsers cut a time off at microseconds, and a number such as 8.04 lies just below its value.
 * What is added is less than half a tick, so FFmpeg still rounds to the frame. */
static void print_position(struct json *json, int64_t ns)
{
    bool falls_short = (int64_t)(seconds(ns) * 1e6) < ns / 1000;

    if (ns == GPURING_NO_TIME)
        json_null(json, "position");
    else
        json_double(json, "position", seconds(falls_short ? ns + 4000 : ns), falls_short ? 6 : 3);
}

static enum status print_report(const struct clip_report *report)
{
    struct json json = {.out = stdout};

    json_begin_object(&json, NULL);
    json_string(&json, "codec", gpuring_codec_name(report->codec));
    json_uint(&json, "frames", report->frames);
    json_double(&json, "start", seconds(report->start_ns), 3);
    json_double(&json, "duration", seconds(report->duration_ns), 3);
    print_position(&json, report->position_ns);
    json_bool(&json, "complete", !report->gap_count && report->position_ns != GPURING_NO_TIME);
    json_begin_array(&json, "gaps");
    for (size_t i = 0; i < report->gap_count; i++) {
        json_begin_object(&json, NULL);
        json_double(&json, "start", seconds(report->gaps[i].from_ns), 3);
        json_double(&json, "end", seconds(report->gaps[i].to_ns), 3);
        json_bool(&json, "damaged", report->gaps[i].damaged);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
    return flush_stdout();
}

/* The files after the first are among the operands, which begin with the ring's name. */
static enum status fill_from_files(struct media_context *context, struct clip *clip,
                                   char **operands)
{
    const char *name = operands[0];

    operands[0] = (char *)from;
    return check_media(context, clip_source_fill(context, clip, &request, name, operands));
}

static enum status write_clip(struct media_context *context, char **operands)
{
    const struct clip_report *report = NULL;
    struct clip *clip = NULL;
    struct output output;
    enum status status =
        check_media(context, output_open(&output, context, path,
                                         overwrite ? EXISTING_REPLACE : EXISTING_REFUSE, false));

    if (!status)
        status = check_media(context, clip_open(&clip, &output, &request));
    if (!status)
        status = from ? fill_from_files(context, clip, operands)
                      : live_clip_fill(clip, &request, &output, operands[0], timeout_ns);
    if (!status)
        status = check_media(context, clip_finish(clip, &report));
    if (status == STATUS_END)
        status = fail("stopped before the clip was written");
    status = media_io_close_output(&output, status);
    if (!status && report) {
        say_report(report);
        status = as_json ? print_report(report) : STATUS_OK;
    }
    clip_close(clip);
    return status;
}

static enum status run(char **operands)
{
    struct media_context context;

    if (operands[1] && !from)
        return fail_usage("unexpected argument '%s'", operands[1]);
    if (from && !at.kind)
        return fail_usage("--from needs the event's time, as --at 2026-12-31T08:15:00");
    if (!path)
        return fail_usage("-o FILE is missing");
    if (!video_muxer_for(path))
        return fail_usage("the name '%s' must end in .mp4, .mov or .mkv", path);
    if (request.before_ns > CLIP_MOST_SECONDS_BEFORE * SECOND)
        return fail_usage("--before takes up to %d seconds; --after has no such limit",
                          CLIP_MOST_SECONDS_BEFORE);
    if (at.kind && at.ns > time_of_day_ns() + FURTHEST_AHEAD)
        return fail_usage("--at is %s ahead of this machine's clock: is the time zone right?",
                          text_duration(at.ns - time_of_day_ns()).chars);
    request.wall_time_ns = at.kind              ? at.ns
                           : request.frame.ring ? GPURING_NO_TIME
                                                : time_of_day_ns();

    enum status status = media_io_begin(&context);
    if (status)
        return status;
    status = write_clip(&context, operands);
    media_io_end(&context);
    return status;
}

const struct command clip_command = {
    .name = "clip",
    .operands = "NAME -o FILE",
    .min_operands = 1,
    .max_operands = INT_MAX,
    .summary = "save a camera's own video around an event",
    .details = "Copies the packets that 'cameras' or a live 'send' keeps for the ring NAME into\n"
               "a video file, from the key frame at or before the time asked. It needs no GPU,\n"
               "and says where the event's frame is, and what it could not cover.\n",
    .examples = "  gpuring clip cam0 --before 10 --after 5 -o alarm.mp4\n"
                "  gpuring clip cam0 --frame 9f3c51d20a7be441:1500 -o door.mkv --json\n"
                "  gpuring clip cam0 --from run-*.mcap --at 2026-12-31T08:15:00 -o night.mp4\n",
    .flags = {flags},
    .run = run,
};
