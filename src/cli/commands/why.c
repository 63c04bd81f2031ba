#include "commands/commands.h"
#include "timing/findings_print.h"
#include "toolkit/console.h"
#include "toolkit/ring_query.h"

#include <limits.h>

#define DEFAULT_COUNT 3

static bool as_json;
static uint64_t count = DEFAULT_COUNT;
static int64_t window_ns = -1;

static const struct flag flags[] = {
    {"seconds", "SECS", "look only at the last so many seconds", parse_seconds,
     .target = &window_ns},
    {"count", "N", "show the slowest frames of N causes (default " TEXT_OF(DEFAULT_COUNT) ")",
     parse_number, .target = &count, .min = 1, .max = 100},
    {"json", NULL, "print one object", parse_switch, .target = &as_json},
    {0},
};

static enum status run(char **operands)
{
    struct spans spans = {0};
    struct findings findings = {.spans = &spans, .names = operands, .most = count};
    enum status status = spans_collect(&spans);

    findings.since_ns = window_ns < 0 ? INT64_MIN : spans.time_ns - window_ns;
    if (!status)
        status = links_make(&spans);
    if (!status)
        status = findings_make(&findings);
    if (!status && as_json)
        findings_print_json(stdout, &findings);
    else if (!status && !spans.ring_count)
        say("no rings in %s", ring_directory());
    else if (!status && !findings.typical_count && !findings.slowest_count)
        say("no recent frames");
    else if (!status)
        findings_print(stdout, &findings);
    findings_free(&findings);
    spans_free(&spans);
    return status;
}

const struct command why_command = {
    .name = "why",
    .operands = "[NAME]...",
    .max_operands = INT_MAX,
    .summary = "show where recent frames spent their time, and what was slow",
    .details = "Follows recent frames from capture to their last readers, and gives each step\n"
               "in milliseconds. With NAME, which may be a pattern, it shows only the frames\n"
               "that passed through such a ring. It loads no CUDA and slows nobody.\n",
    .examples = "  gpuring why\n"
                "  gpuring why 'cam*' --seconds 10 --json | jq '.slowest[0].cause'\n",
    .flags = {flags},
    .run = run,
};
