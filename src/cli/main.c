#include "commands/commands.h"
#include "toolkit/console.h"
#include "toolkit/passwords.h"
#include "toolkit/program.h"

#include <stdio.h>
#include <string.h>

static const struct command *const commands[] = {
    &send_command,     &cameras_command, &recv_command,
    &record_command,   &replay_command,  &repair_command,
    &export_command,   &import_command,  &hold_command,
    &rmgroup_command,  &ls_command,      &stat_command,
    &top_command,      &why_command,     &trace_command,
    &snapshot_command, &clip_command,    &serve_command,
    &doctor_command,   &demo_command,    NULL,
};

static void print_help(FILE *out)
{
    fputs("Usage: gpuring COMMAND [OPTION]... [ARGUMENT]...\n\n"
          "Streams frames between processes through a named ring in GPU memory.\n\n"
          "Commands:\n",
          out);
    for (const struct command *const *command = commands; *command; command++)
        fprintf(out, "  %-10s%s\n", (*command)->name, (*command)->summary);
    fputs("\nOptions:\n"
          "  -h, --help          show this help; each command has its own\n"
          "  --version           show the version\n"
          "\nExamples:\n"
          "  gpuring send cam0 --pattern --fps 60 &\n"
          "  gpuring recv cam0 --latest -o - | ffplay -\n"
          "  gpuring top\n"
          "\nExit status: 0 done, 1 error, 2 usage, 3 timeout, 4 a producer crashed or failed.\n",
          out);
}

static const struct command *find_command(const char *name)
{
    const struct command *const *command = commands;

    while (*command && strcmp((*command)->name, name) != 0)
        command++;
    return *command;
}

static enum status run(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return STATUS_USAGE;
    }

    const char *word = argv[1];
    bool help = strcmp(word, "help") == 0 || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
    if (help && argc > 2)
        word = argv[2];
    const struct command *command = find_command(word);

    console_init(command ? command->name : NULL);
    if (command && command->is_external)
        return command->run(help ? (char *[]){argv[0], argv[2], "--help", NULL} : argv);
    if (command && !help)
        return command_run(command, argc - 1, argv + 1);
    if (command)
        command_print_help(command);
    else if (help && argc == 2)
        print_help(stdout);
    else if (strcmp(word, "--version") == 0)
        printf("gpuring %s\n", gpuring_version());
    else
        return fail_usage("unknown command '%s'", word);
    return STATUS_OK;
}

int main(int argc, char **argv)
{
    bool is_hidden = passwords_hide(argv + 1);

    program_begin();
    return program_end(is_hidden ? run(argc, argv) : fail("out of memory"));
}
