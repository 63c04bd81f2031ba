#include "commands/commands.h"
#include "stream/self_test.h"
#include "toolkit/console.h"
#include "toolkit/signals.h"

#include <inttypes.h>

#define PATTERN_FRAMES 600
#define TIMEOUT (60 * SECOND)

static struct feed_options options = {
    .source.timeout_ns = TIMEOUT,
    .writer = {.name = "demo", .consumers = SELF_TEST_MAX_CONSUMERS, .timeout_ns = TIMEOUT},
    .rate = {240, 1},
};

static const struct flag flags[] = {
    {"memory", "KIND", "auto (the default), device or host", parse_memory,
     .target = &options.writer.ring.memory},
    {"fps", "RATE", "frames a second (default 240)", parse_rate, .target = &options.rate},
    {"count", "N", "stop after N frames (default: all of FILE, or 600)", parse_number,
     .target = &options.count, .min = 1, .max = UINT64_MAX},
    {0},
};

static void print_report(const struct self_test_member *members)
{
    printf("\n%-10s %7s %7s  %-30s  %s\n", "PROCESS", "PID", "FRAMES", "RATE",
           "LATENCY, PUBLISH TO ACQUIRE");
    for (int i = 0; i <= SELF_TEST_MAX_CONSUMERS; i++) {
        const struct stats *stats = &members[i].stats;

        printf("%-10s %7d %7" PRIu64 "  %-30s  %s\n",
               i ? text_format("consumer %d", i).chars : "producer", members[i].pid, stats->frames,
               stats_rate(stats).chars, i ? stats_latency(stats).chars : "-");
    }
    printf("\nBoth consumers verified %s of %s, by a checksum of every byte.\n",
           text_count(members[0].stats.frames, "frame").chars, members[1].frame.chars);
}

static enum status run(char **operands)
{
    static struct self_test_member members[1 + SELF_TEST_MAX_CONSUMERS];

    options.source.path = operands[0];
    if (!options.source.path) {
        options.source.size = (struct dimensions){1280, 720};
        options.count = options.count ? options.count : PATTERN_FRAMES;
    }
    say("streaming from a producer to two consumers, paced at %g frames/s",
        (double)options.rate.num / options.rate.den);

    enum status status = self_test_run(options, members);
    if (status == STATUS_END)
        say("stopped early");
    if (!status)
        print_report(members);
    return status;
}

const struct command demo_command = {
    .name = "demo",
    .operands = "[FILE]",
    .max_operands = 1,
    .summary = "run a producer and two consumers, and verify every frame",
    .details = "Streams FILE, or a test pattern, from one process to two others: through the GPU\n"
               "if there is one, and through host memory if not. Verifies every frame, and\n"
               "prints rate and latency.\n",
    .examples = "  gpuring demo\n"
                "  gpuring demo clip.mp4 --fps 30\n",
    .flags = {flags},
    .run = run,
};
