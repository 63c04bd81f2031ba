#include "commands/commands.h"
#include "inspect/ring_state_text.h"
#include "toolkit/console.h"
#include "toolkit/ring_state_json.h"

#include <errno.h>

#define COLUMNS 80
#define MAX_SLOTS_IN_TABLE 32

static bool as_json;

static const struct flag flags[] = {
    {"json", NULL, "print one object", parse_switch, .target = &as_json},
    {0},
};

static enum status print(const struct ring_state *state)
{
    if (state->result < 0) {
        fail("%s", state->error);
        return state->result == -ETIMEDOUT ? STATUS_TIMEOUT : STATUS_ERROR;
    }
    if (as_json) {
        json_ring_state(&(struct json){.out = stdout}, state, RING_FOR_STAT);
        return STATUS_OK;
    }
    ring_state_print(stdout, state, COLUMNS, false);
    if (state->memory.slots <= MAX_SLOTS_IN_TABLE)
        ring_state_print_slot_table(stdout, state);
    return STATUS_OK;
}

static enum status run(char **operands)
{
    struct ring_states states = {.name = operands[0]};
    enum status status = ring_states_sample(&states);

    if (!status)
        status = print(states.rings);
    ring_states_free(&states);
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
