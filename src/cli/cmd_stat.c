#include "commands.h"
#include "console.h"
#include "view.h"

#include <errno.h>

#define COLUMNS 80
#define MAX_SLOTS_IN_TABLE 32

static bool json;

static const struct flag flags[] = {
    {"json", NULL, "print one object", parse_switch, .target = &json},
    {0},
};

static enum status print(const struct view *view)
{
    if (view->result < 0) {
        fail("%s", view->error);
        return view->result == -ETIMEDOUT ? STATUS_TIMEOUT : STATUS_ERROR;
    }
    if (json) {
        view_print_json(stdout, view, true);
        putchar('\n');
        return STATUS_OK;
    }
    view_print(stdout, view, COLUMNS, false);
    if (view->memory.slots <= MAX_SLOTS_IN_TABLE)
        view_print_slot_table(stdout, view);
    return STATUS_OK;
}

static enum status run(char **operands)
{
    struct views views = {0};
    enum status status = views_sample(&views, operands[0]);

    if (!status)
        status = print(views.rings);
    views_free(&views);
    return status;
}

const struct command stat_command = {
    .name = "stat",
    .operands = "NAME",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "show a ring's members and slots, and who holds it up",
    .details = "Shows the memory, frames, members and slots of the ring NAME, and names whoever\n"
               "is holding its producer up. It loads no CUDA and slows nobody.\n",
    .examples = "  gpuring stat cam0\n"
                "  gpuring stat cam0 --json | jq '.members[] | {pid, kind, lag}'\n",
    .flags = {flags},
    .run = run,
};
