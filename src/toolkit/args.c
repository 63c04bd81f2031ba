#include "toolkit/args.h"

#include "toolkit/console.h"
#include "toolkit/text.h"

#include <assert.h>
#include <getopt.h>
#include <string.h>

#define MAX_FLAGS 32
#define FIRST_LONG_CODE 256
#define HELP_WIDTH 80

static const struct flag help_flag = {.name = "help", .help = "show this help", .letter = 'h'};

static int list_flags(const struct command *command, const struct flag *flags[MAX_FLAGS])
{
    int count = 0;

    for (int table = 0; table < MAX_FLAG_TABLES; table++) {
        for (const struct flag *flag = command->flags[table]; flag && flag->name; flag++) {
            assert(count < MAX_FLAGS - 1);
            flags[count++] = flag;
        }
    }
    flags[count++] = &help_flag;
    return count;
}

static void print_formats(void)
{
    int column = HELP_WIDTH;
    const char *name;

    printf("\nFormats:");
    for (uint32_t format = 1; (name = gpuring_format_name(format)); format++) {
        if (column + (int)strlen(name) >= HELP_WIDTH)
            column = printf("\n ");
        column += printf(" %s", name);
    }
    printf("\n");
}

void command_print_help(const struct command *command)
{
    const struct flag *flags[MAX_FLAGS];
    int count = list_flags(command, flags);
    bool takes_format = false;

    printf("Usage: %s [OPTION]...%s%s\n\n%s\nOptions:\n", console_program(),
           *command->operands ? " " : "", command->operands, command->details);
    for (int i = 0; i < count; i++) {
        const struct flag *flag = flags[i];
        struct text letter = flag->letter ? text_format("-%c, ", flag->letter) : (struct text){""};
        struct text form = text_format("%s--%s %s", letter.chars, flag->name,
                                       flag->value_name ? flag->value_name : "");

        printf("  %-19s %s\n", form.chars, flag->help);
        takes_format |= flag->parse == parse_format || flag->parse == parse_camera_format;
    }
    if (takes_format)
        print_formats();
    printf("\nExamples:\n%s", command->examples);
}

static int flag_code(const struct flag *flag, int index)
{
    return flag->letter ? flag->letter : FIRST_LONG_CODE + index;
}

/* Gives STATUS_END after --help. */
static enum status parse_flags(const struct command *command, int argc, char **argv)
{
    const struct flag *flags[MAX_FLAGS];
    struct option options[MAX_FLAGS + 1] = {{0}};
    struct text letters = {":"};
    int count = list_flags(command, flags);
    enum status status = STATUS_OK;
    int code;

    for (int i = 0; i < count; i++) {
        const struct flag *flag = flags[i];

        options[i] =
            (struct option){flag->name, flag->value_name != NULL, NULL, flag_code(flag, i)};
        if (flag->letter)
            letters =
                text_format("%s%c%s", letters.chars, flag->letter, flag->value_name ? ":" : "");
    }

    while (!status && (code = getopt_long(argc, argv, letters.chars, options, NULL)) != -1) {
        if (code == help_flag.letter) {
            command_print_help(command);
            return STATUS_END;
        }
        if (code == ':')
            return fail_usage("%s needs a value", argv[optind - 1]);
        if (code == '?' && optopt >= FIRST_LONG_CODE)
            return fail_usage("--%s takes no value", flags[optopt - FIRST_LONG_CODE]->name);
        if (code == '?' && optopt)
            return fail_usage("unknown option -%c", optopt);
        if (code == '?')
            return fail_usage("unknown option %s", argv[optind - 1]);
        for (int i = 0; i < count; i++) {
            if (code == options[i].val)
                status = flags[i]->parse(flags[i], optarg);
        }
    }
    return status;
}

static enum status report_missing(const char *operands, int given)
{
    for (; given > 0 && strchr(operands, ' '); given--)
        operands = strchr(operands, ' ') + 1;
    return fail_usage("%.*s is missing", (int)strcspn(operands, " ."), operands);
}

enum status command_run(const struct command *command, int argc, char **argv)
{
    enum status status = parse_flags(command, argc, argv);
    if (status)
        return status;
    if (argc - optind < command->min_operands)
        return report_missing(command->operands, argc - optind);
    if (argc - optind > command->max_operands)
        return fail_usage("unexpected argument '%s'", argv[optind + command->max_operands]);
    return command->run(argv + optind);
}
