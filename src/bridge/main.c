/* The program that `gpuring export` and `gpuring import` run. */
#include "bridge/commands.h"
#include "toolkit/console.h"
#include "toolkit/signals.h"

#include <locale.h>
#include <stdio.h>
#include <string.h>

static enum status run(int argc, char **argv)
{
    const char *word = argc > 1 ? argv[1] : "";
    const struct command *command = strcmp(word, "export") == 0 ? &export_command : &import_command;

    if (strcmp(word, command->name) != 0)
        return fail_usage("this program runs as 'gpuring export' or 'gpuring import'");
    console_init(command->name);
    return command_run(command, argc - 1, argv + 1);
}

int main(int argc, char **argv)
{
    setvbuf(stderr, NULL, _IOLBF, 0);
    /* Names and messages are UTF-8, whatever the user's locale. */
    setlocale(LC_CTYPE, "C.UTF-8");
    signals_install();
    console_init(NULL);

    int code = exit_code(run(argc, argv));
    progress_erase();
    return code ? code : exit_code(flush_stdout());
}
