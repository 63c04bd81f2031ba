#include "commands.h"
#include "console.h"
#include "shape.h"
#include "view.h"

#include <errno.h>
#include <unistd.h>

static bool json, names;

static const struct flag flags[] = {
    {"json", NULL, "print an array of objects", parse_switch, .target = &json},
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

static void print_json(const struct views *views)
{
    const char *separator = "";

    putchar('[');
    for (size_t i = 0; i < views->count; i++) {
        if (views->rings[i].result == -ENOENT)
            continue;
        fputs(separator, stdout);
        view_print_json(stdout, &views->rings[i], false);
        separator = ",\n ";
    }
    puts("]");
}

static enum status run(char **operands)
{
    struct views views = {0};

    (void)operands;
    if (json && names)
        return fail_usage("give either --json or --names");
    if (names)
        return check(gpuring_list(print_name, NULL));

    enum status status = views_sample(&views, NULL);
    if (!status && json)
        print_json(&views);
    else if (!status && views.count)
        views_print_table(stdout, &views);
    else if (!status)
        say("no rings in %s", ring_directory());
    views_free(&views);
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
