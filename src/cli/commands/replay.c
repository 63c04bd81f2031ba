#include "commands/commands.h"
#include "recording/player.h"
#include "toolkit/console.h"
#include "toolkit/media_io.h"
#include "toolkit/program.h"
#include "toolkit/ring_options.h"
#include "toolkit/signals.h"
#include "toolkit/stats.h"

#include <inttypes.h>
#include <limits.h>

#define BAR "########################"
#define BAR_WIDTH ((int)sizeof BAR - 1)
#define BAR_PERIOD (100 * MILLISECOND)

static struct stats stats = {.verb = "replayed"};

static void show_frame(void *user, const struct player_progress *frame)
{
    int64_t seconds = frame->played_ns / SECOND;

    (void)user;
    stats_count(&stats, frame->size, frame->late_ns);
    if (stats.frames > 1 && stats.last_ns - stats.shown_ns < BAR_PERIOD)
        return;
    stats.shown_ns = stats.last_ns;
    progress("[%-*.*s] %3.0f%%  %" PRId64 ":%02" PRId64 "  %s", BAR_WIDTH,
             (int)(frame->fraction * BAR_WIDTH + 0.5), BAR, frame->fraction * 100, seconds / 60,
             seconds % 60, text_count(stats.frames, "frame").chars);
}

static struct player_options options = {
    .speed = 1,
    .decode = DECODE_AUTO,
    .rings = {.renaming = "--prefix gives the replay other names",
              .is_paced = true,
              .interrupt = STOP_FLAG},
    .on_frame = show_frame};

static const struct flag flags[] = {
    {"speed", "FACTOR", "such as 0.5 or 2; 0 is as fast as possible (default 1)", parse_speed,
     .target = &options.speed},
    {"start", "TIME", "begin at these seconds, or at 2026-12-31T08:15:00", parse_moment,
     .target = &options.start},
    {"end", "TIME", "end there; both count from the file's beginning", parse_moment,
     .target = &options.end},
    {"loop", NULL, "start again at the end, and never end the streams", parse_switch,
     .target = &options.loop},
    {"prefix", "TEXT", "put this before the name of every ring", parse_string,
     .target = &options.rings.prefix},
    {"only", "PATTERN", "replay only the rings whose recorded names match", parse_string,
     .target = &options.only},
    {"decode", "WHERE", "for video: auto (default), gpu, vulkan, cuda or cpu", parse_decode,
     .target = &options.decode},
    {"wait-consumers", "N", "start once every ring has N readers", parse_number,
     .target = &options.rings.consumers, .min = 0, .max = GPURING_MAX_MEMBERS - 1},
    {0},
};

static enum status run(char **operands)
{
    struct media_context context;

    if (!operands[0])
        return fail_usage("FILE is missing");
    options.paths = operands;
    options.rings.ring = given_ring_options;
    raise_descriptor_limit();

    enum status status = media_io_begin(&context);
    if (status)
        return status;
    status = check_media(&context, player_run(&context, &options));
    media_io_end(&context);
    if (stats.frames)
        stats_say_summary(&stats);
    return status;
}

const struct command replay_command = {
    .name = "replay",
    .operands = "FILE...",
    .max_operands = INT_MAX,
    .summary = "publish a recording or a ROS 2 bag again, at its own pace",
    .details = "Makes the rings of a recording again, and publishes their frames in the same\n"
               "order and at the same pace. Several recordings play one after another. FILE may\n"
               "also be a ROS 2 bag's folder or files, whose images and video become rings.\n",
    .examples = "  gpuring replay run.mcap --wait-consumers 1\n"
                "  gpuring replay run-*.mcap --prefix old. --speed 0.5 --loop\n"
                "  gpuring replay my_bag/ --only 'camera.*'\n",
    .flags = {flags, ring_option_flags},
    .run = run,
};
