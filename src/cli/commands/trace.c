#include "commands/commands.h"
#include "timing/tracer.h"
#include "toolkit/console.h"
#include "toolkit/media_io.h"
#include "toolkit/program.h"
#include "toolkit/text.h"

#include <inttypes.h>
#include <limits.h>

static const char *path;
static bool overwrite;
static int64_t duration_ns = -1;

static const struct flag flags[] = {
    {"output", "FILE", "the JSON file to write, or - for standard output", parse_string,
     .target = &path, .letter = 'o'},
    {"overwrite", NULL, "replace FILE if it exists", parse_switch, .target = &overwrite},
    {"seconds", "SECS", "stop after this time, and not only at Ctrl-C", parse_seconds,
     .target = &duration_ns},
    {0},
};

static enum status run(char **operands)
{
    static const char *const every_ring[] = {"*", ".*"};
    struct trace_counts counts = {0};
    struct media_context context;
    struct output output;
    uint32_t count = 0;

    if (!path)
        return fail_usage("-o FILE is missing");
    while (operands[count])
        count++;
    raise_descriptor_limit();

    enum status status = media_io_begin(&context);
    if (status)
        return status;
    status =
        check_media(&context, output_open(&output, &context, path,
                                          overwrite ? EXISTING_OVERWRITE : EXISTING_REFUSE, false));
    if (!status)
        status = tracer_run(count ? (const char *const *)operands : every_ring, count ? count : 2,
                            duration_ns, &output, &counts);
    status = media_io_close_output(&output, status);
    media_io_end(&context);
    if (!exit_code(status))
        say("traced %s in %s, and missed %" PRIu64, text_count(counts.spans, "hold").chars,
            text_count(counts.rings, "ring").chars, counts.missed);
    return status;
}

const struct command trace_command = {
    .name = "trace",
    .operands = "[NAME]... -o FILE",
    .max_operands = INT_MAX,
    .summary = "trace running programs' frames, for Perfetto",
    .details = "Writes what every member of the rings NAME, or of all rings, does with each\n"
               "frame, as Chrome's JSON. A NAME may be a pattern. It loads no CUDA, and nobody\n"
               "waits for it.\n",
    .examples = "  gpuring trace --seconds 10 -o trace.json\n"
                "  gpuring trace 'cam*' boxes -o - | gzip >trace.json.gz\n",
    .flags = {flags},
    .run = run,
};
