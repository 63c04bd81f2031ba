#include "commands.h"
#include "console.h"
#include "screen.h"
#include "shape.h"
#include "stop.h"
#include "view.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define REFRESH_PERIOD (500 * MILLISECOND)

static void print_rings(FILE *out, const struct views *views)
{
    const char *no_color = getenv("NO_COLOR");

    if (views->count == 0) {
        fputs("No rings in ", out);
        print_escaped(out, ring_directory());
        fputs(" yet.\n", out);
    }
    if (views->count > 1)
        views_print_table(out, views);
    for (size_t i = 0; i < views->count; i++) {
        if (views->count > 1)
            fputc('\n', out);
        view_print(out, &views->rings[i], screen_size().columns, !no_color || !*no_color);
    }
}

static enum status draw(const struct views *views)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return fail("out of memory");
    print_rings(out, views);
    enum status status = fclose(out) == 0 ? screen_show(text) : fail("out of memory");
    free(text);
    return status;
}

static enum status watch(struct views *views, const char *name)
{
    enum status status = STATUS_OK;

    screen_enter();
    while (!status) {
        status = draw(views);
        if (!status)
            status = screen_wait(REFRESH_PERIOD);
        if (!status)
            status = views_list(views, name);
        views_refresh(views);
    }
    screen_leave();
    return status;
}

static enum status run(char **operands)
{
    struct views views = {0};

    if (!isatty(STDOUT_FILENO))
        return fail_usage("top needs a terminal; ls and stat print the same, once");

    /* A ring that is missing may yet come. One with an impossible name will not. */
    enum status status = views_sample(&views, operands[0]);
    if (!status && operands[0] && views.rings->result == -EINVAL)
        status = fail("%s", views.rings->error);
    if (!status)
        status = watch(&views, operands[0]);
    views_free(&views);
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
