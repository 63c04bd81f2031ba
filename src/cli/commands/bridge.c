/* The two ends of the bridge are one program of their own, so that only it needs UCX. */
#include "commands/commands.h"
#include "commands/external.h"
#include "toolkit/console.h"

#include <stdlib.h>
#include <string.h>

/* The program gets the command's name as its first argument. */
static enum status run(char **words)
{
    size_t count = 0;

    while (words[count])
        count++;

    char **all = calloc(count + 2, sizeof *all);
    if (!all)
        return fail("out of memory");
    memcpy(all + 1, words, count * sizeof *all);
    enum status status = run_external("bridge", "UCX", all);
    free(all);
    return status;
}

const struct command export_command = {
    .name = "export",
    .summary = "offer rings to other machines and GPUs",
    .is_external = true,
    .run = run,
};

const struct command import_command = {
    .name = "import",
    .summary = "make a ring here from one that is exported",
    .is_external = true,
    .run = run,
};
