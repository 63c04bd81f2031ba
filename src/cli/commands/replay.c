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
    .rings = {.renaming = "--prefix gives the replay other names", .interrupt = STOP_FLAG},
    .on_frame = show_frame};

static const struct flag flags[] = {
    {"speed", "FACTOR", "such as 0.5 or 2; 0 is as fast as possible (default 1)", parse_speed,
     .target = &options.speed},
    {"loop", NULL, "start again at the end, and never end the streams", parse_switch,
     .target = &options.loop},
    {"prefix", "TEXT", "put this before the name of every ring", parse_string,
     .target = &options.rings.prefix},
    {"only", "PATTERN", "replay only the rings whose recorded names match", parse_string,
     .target = &options.only},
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
               "order and at the same pace. FILE is MCAP, from 'gpuring record' or a ROS 2 bag,\n"
               "whose raw image topics become rings. Several files play one after another.\n",
    .examples = "  gpuring replay run.mcap --wait-consumers 1\n"
                "  gpuring replay run-*.mcap --prefix old. --speed 0.5 --loop\n",
    .flags = {flags, ring_option_flags},
    .run = run,
};
