#include "commands/commands.h"
#include "recording/recorder.h"
#include "toolkit/console.h"
#include "toolkit/media_io.h"
#include "toolkit/program.h"
#include "toolkit/stats.h"

#include <limits.h>

static struct stats stats = {.verb = "recorded"};

static void count_packet(void *user, const struct packet *packet, int64_t age_ns)
{
    (void)user;
    stats.skipped += packet->gap.skipped;
    stats.lost += packet->gap.lost;
    stats.dropped += packet->gap.dropped;
    if (!packet_has_frame(packet))
        return;
    stats.damaged += packet->facts.damaged != 0;
    stats_frame(&stats, packet_slot_size(packet), age_ns);
}

static struct recorder_options options = {.on_packet = count_packet};

static const struct flag flags[] = {
    {"output", "FILE", "the MCAP file to write, or - for standard output", parse_string,
     .target = &options.files.path, .letter = 'o'},
    {"overwrite", NULL, "replace FILE if it exists", parse_switch,
     .target = &options.files.overwrite},
    {"encoded", NULL, "store a camera's own video in place of its frames", parse_switch,
     .target = &options.encoded},
    {"compress", NULL, "compress with zstd, which loses nothing", parse_switch,
     .target = &options.files.compress},
    {"lossy", NULL, "lose the oldest frames rather than slow a producer", parse_switch,
     .target = &options.lossy},
    {"follow", NULL, "carry on when the streams have ended", parse_switch,
     .target = &options.follow},
    {"split-size", "BYTES", "write numbered files of up to this size, such as 4G", parse_bytes,
     .target = &options.files.split_size},
    {"split-time", "SECS", "write numbered files of up to this many seconds", parse_seconds,
     .target = &options.files.split_ns},
    {"keep", "N", "keep only the newest N files, counting earlier runs'", parse_number,
     .target = &options.files.keep, .min = 1, .max = 100000},
    {0},
};

static enum status run(char **operands)
{
    struct recorder_outcome outcome;
    struct media_context context;

    if (!options.files.path)
        return fail_usage("-o FILE is missing");
    options.names = operands;
    raise_descriptor_limit();

    enum status status = media_io_begin(&context);
    if (status)
        return status;
    status = check_media(&context, recorder_run(&context, &options, &outcome));
    media_io_end(&context);

    stats.frames = outcome.frames;
    if (stats.frames)
        stats_say_summary(&stats);
    if (exit_code(status))
        return status;
    if (!stats.frames)
        say("no frame came");
    if (outcome.missed_ring)
        return fail("some rings could not be recorded");
    return outcome.saw_crash && !options.follow ? STATUS_CRASHED : status;
}

const struct command record_command = {
    .name = "record",
    .operands = "NAME... -o FILE",
    .min_operands = 1,
    .max_operands = INT_MAX,
    .summary = "record rings to an MCAP file, with all that a reader sees",
    .details = "Records the rings NAME, and waits for them if need be. A NAME may be a pattern,\n"
               "such as 'cam*'. It gets every frame, and ends when all the streams have.\n",
    .examples = "  gpuring record cam0 boxes -o run.mcap\n"
                "  gpuring record 'cam*' -o run.mcap --lossy --follow --split-time 60 --keep 10\n"
                "  gpuring record 'cam*' boxes --encoded -o run.mcap --follow --split-time 600\n",
    .flags = {flags},
    .run = run,
};
