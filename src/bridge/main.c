/* The program that `gpuring export` and `gpuring import` run. */
#include "bridge/commands.h"
#include "bridge/ucx.h"
#include "toolkit/console.h"
#include "toolkit/program.h"

#include <string.h>

static enum status run(int argc, char **argv)
{
    const char *word = argc > 1 ? argv[1] : "";
    const struct command *command = strcmp(word, "export") == 0 ? &export_command : &import_command;

    console_init(NULL);
    if (strcmp(word, command->name) != 0)
        return fail_usage("this program runs as 'gpuring export' or 'gpuring import'");
    console_init(command->name);
    return command_run(command, argc - 1, argv + 1);
}

int main(int argc, char **argv)
{
    ucx_leave_signals();
    program_begin();
    return program_end(run(argc, argv));
}
