#include "commands/commands.h"
#include "inspect/ring_state_text.h"
#include "toolkit/console.h"
#include "toolkit/ring_query.h"
#include "toolkit/ring_state_json.h"

#include <unistd.h>

static bool as_json, names;

static const struct flag flags[] = {
    {"json", NULL, "print an array of objects", parse_switch, .target = &as_json},
    {"names", NULL, "print only names, one a line, without attaching", parse_switch,
     .target = &names},
    {0},
};

/* A name holds no newline, so scripts get its very bytes. */
static int print_name(const char *name, void *context)
{
    (void)context;
    if (isatty(STDOUT_FILENO))
        print_escaped(stdout, name);
    else
        fputs(name, stdout);
    putchar('\n');
    return 0;
}

static enum status run(char **operands)
{
    struct ring_states states = {0};

    (void)operands;
    if (as_json && names)
        return fail_usage("give either --json or --names");
    if (names)
        return check(gpuring_list(print_name, NULL));

    enum status status = ring_states_sample(&states);
    if (!status && as_json)
        json_ring_states(&(struct json){.out = stdout}, NULL, &states, RING_FOR_LS);
    else if (!status && states.count)
        ring_states_print_table(stdout, &states);
    else if (!status)
        say("no rings in %s", ring_directory());
    ring_states_free(&states);
    return status;
}

const struct command ls_command = {
    .name = "ls",
    .operands = "",
    .summary = "list the rings",
    .details = "Lists the rings in $GPURING_DIR (default /dev/shm) that you may use.\n",
    .examples = "  gpuring ls\n"
                "  gpuring ls --json | jq -r '.[] | select(.held_up).name'\n",
    .flags = {flags},
    .run = run,
};
