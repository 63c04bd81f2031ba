#include "commands/commands.h"
#include "inspect/ring_state_text.h"
#include "inspect/screen.h"
#include "toolkit/console.h"
#include "toolkit/ring_query.h"
#include "toolkit/signals.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define REFRESH_PERIOD (500 * MILLISECOND)

static void print_rings(FILE *out, const struct ring_states *states)
{
    const char *no_color = getenv("NO_COLOR");

    if (states->count == 0) {
        fputs("No rings in ", out);
        print_escaped(out, ring_directory());
        fputs(" yet.\n", out);
    }
    if (states->count > 1)
        ring_states_print_table(out, states);
    for (size_t i = 0; i < states->count; i++) {
        if (states->count > 1)
            fputc('\n', out);
        ring_state_print(out, &states->rings[i], terminal_size(STDOUT_FILENO).columns,
                         !no_color || !*no_color);
    }
}

static enum status draw(const struct ring_states *states)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return fail("out of memory");
    print_rings(out, states);
    enum status status = fclose(out) == 0 ? screen_show(text) : fail("out of memory");
    free(text);
    return status;
}

static enum status watch(struct ring_states *states)
{
    enum status status = STATUS_OK;

    screen_enter();
    while (!status) {
        status = draw(states);
        if (!status)
            status = screen_wait(REFRESH_PERIOD);
        if (!status)
            status = ring_states_update(states);
    }
    screen_leave();
    return status;
}

static enum status run(char **operands)
{
    struct ring_states states = {.name = operands[0]};

    if (!isatty(STDOUT_FILENO))
        return fail_usage("top needs a terminal; ls and stat print the same, once");

    /* A ring that is missing may yet come. One with an impossible name will not. */
    enum status status = ring_states_sample(&states);
    if (!status && operands[0] && states.rings->result == -EINVAL)
        status = fail("%s", states.rings->error);
    if (!status)
        status = watch(&states);
    ring_states_free(&states);
    return status;
}

const struct command top_command = {
    .name = "top",
    .operands = "[NAME]",
    .max_operands = 1,
    .summary = "watch rings live in a terminal",
    .details = "Shows what stat shows, twice a second, for the ring NAME or for every ring.\n"
               "Press q to quit.\n",
    .examples = "  gpuring top\n"
                "  gpuring top cam0\n",
    .run = run,
};
