#include "commands/commands.h"
#include "stream/history_flags.h"
#include "stream/send_frames.h"
#include "toolkit/console.h"

static struct feed_options options = {.writer.timeout_ns = GPURING_FOREVER};
static uint64_t threads;
static bool pattern;

static const struct flag flags[] = {
    {"pattern", NULL, "send moving colour bars (default yuv420p, 1920x1080)", parse_switch,
     .target = &pattern},
    {"format", "FORMAT", "pixel format of raw input, a camera or the pattern", parse_camera_format,
     .target = &options.source},
    {"size", "WxH", "frame size of the same", parse_dimensions, .target = &options.source.size},
    {"decode", "WHERE", "cpu (the default), auto, gpu, vulkan or cuda", parse_decode,
     .target = &options.source.decode},
    {"threads", "N", "threads for decoding on the CPU", parse_number, .target = &threads, .min = 1,
     .max = 64},
    {"convert", "FORMAT", "publish frames in this pixel format", parse_format,
     .target = &options.source.output_format},
    {"fps", "RATE", "frames a second (default: as fast as possible)", parse_rate,
     .target = &options.rate},
    {"realtime", NULL, "play a file at its own rate", parse_switch, .target = &options.realtime},
    {"reconnect", NULL, "keep trying a camera or URL that is off or lost", parse_switch,
     .target = &options.reconnect},
    {"count", "N", "stop after N frames", parse_number, .target = &options.count, .min = 1,
     .max = UINT64_MAX},
    {"loop", NULL, "start the file again at its end", parse_switch, .target = &options.source.loop},
    {"wait-consumers", "N", "send nothing until N readers have joined", parse_number,
     .target = &options.writer.consumers, .min = 0, .max = GPURING_MAX_MEMBERS - 1},
    {"drop", NULL, "drop new frames instead of waiting for a free slot", parse_switch,
     .target = &options.writer.drop},
    {"live", NULL, "let a slow reader lose its own frames, as a camera does", parse_switch,
     .target = &options.writer.live},
    {"backpressure", NULL, "make a camera wait for slow readers, as a file does", parse_switch,
     .target = &options.backpressure},
    {"timeout", "SECONDS", "give up when input, readers or a slot take this long", parse_seconds,
     .target = &options.writer.timeout_ns},
    {"insecure", NULL, "accept any TLS certificate", parse_switch,
     .target = &options.source.insecure},
    {0},
};

static enum status run(char **operands)
{
    static struct stats stats;

    if (pattern && operands[1])
        return fail_usage("give either --pattern or a FILE");
    if (options.realtime && options.rate.num)
        return fail_usage("give either --fps or --realtime");
    if (options.writer.live && options.backpressure)
        return fail_usage("give either --live or --backpressure");
    if (options.reconnect && console_never_wait())
        return STATUS_ERROR;
    if (!pattern)
        options.source.path = operands[1] ? operands[1] : "-";
    options.source.threads = (uint32_t)threads;
    options.source.rate = options.rate;
    options.source.timeout_ns = options.writer.timeout_ns;
    options.writer.name = operands[0];
    options.writer.ring = given_ring_options;
    options.history = given_history_options;
    options.history.only_if_live = true;

    enum status status = send_frames(options, &stats);
    if (stats.frames || stats.skipped)
        stats_say_summary(&stats);
    return status;
}

const struct command send_command = {
    .name = "send",
    .operands = "NAME [FILE|-]",
    .min_operands = 1,
    .max_operands = 2,
    .summary = "publish frames from a file, a pipe, a camera or a test pattern",
    .details = "Publishes frames to the ring NAME, and creates it if need be. The input is FILE\n"
               "or standard input: Y4M, raw frames (with --format and --size) or, through\n"
               "FFmpeg's libraries, video and image files, RTSP and cameras.\n",
    .examples = "  gpuring send cam0 --pattern --fps 60\n"
                "  gpuring send cam0 clip.mp4 --wait-consumers 2\n"
                "  gpuring send cam0 /dev/video0 --size 1280x720 --drop\n"
                "  gpuring send cam0 frames.nv12 --format nv12 --size 1920x1080 --loop --fps 30\n"
                "  ffmpeg -i clip.mkv -f yuv4mpegpipe - | gpuring send cam0 -\n",
    .flags = {flags, history_flags, ring_option_flags},
    .run = run,
};
