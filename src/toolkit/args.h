/* A command's table of flags drives both its parsing and its help. */
#ifndef TOOLKIT_ARGS_H
#define TOOLKIT_ARGS_H

#include "media/clock.h"
#include "media/ring_attach.h"
#include "media/source_spec.h"
#include "toolkit/status.h"

#include <stdbool.h>
#include <stdint.h>

/* A constant's value, for a flag's help. */
#define TEXT_OF(constant) QUOTED(constant)
#define QUOTED(words) #words

struct flag {
    const char *name;
    const char *value_name; /* NULL for a switch */
    const char *help;
    enum status (*parse)(const struct flag *flag, const char *value);
    void *target;
    uint64_t min, max;          /* for parse_number */
    const char *const *choices; /* for parse_choice; they end at NULL */
    char letter;
};

#define MAX_FLAG_TABLES 3

struct command {
    const char *name;
    const char *operands; /* as the usage line shows them */
    int min_operands, max_operands;
    const char *summary;
    const char *details;
    const char *examples;
    const struct flag *flags[MAX_FLAG_TABLES]; /* each ends at a flag with no name */
    enum status (*run)(char **operands);       /* which end at NULL */
    bool is_external; /* another program does the rest, and run gets the whole command line */
};

/* Each names the type of the flag's target. */
enum status parse_switch(const struct flag *flag, const char *value);      /* bool */
enum status parse_string(const struct flag *flag, const char *value);      /* const char * */
enum status parse_number(const struct flag *flag, const char *value);      /* uint64_t */
enum status parse_bytes(const struct flag *flag, const char *value);       /* uint64_t */
enum status parse_seconds(const struct flag *flag, const char *value);     /* int64_t, in ns */
enum status parse_moment(const struct flag *flag, const char *value);      /* struct moment */
enum status parse_time_of_day(const struct flag *flag, const char *value); /* struct moment */
enum status parse_rate(const struct flag *flag, const char *value);        /* struct ratio */
enum status parse_speed(const struct flag *flag, const char *value);       /* double */
enum status parse_dimensions(const struct flag *flag, const char *value);  /* struct dimensions */
enum status parse_format(const struct flag *flag, const char *value);      /* uint32_t */
enum status parse_choice(const struct flag *flag, const char *value);      /* int: the index */
enum status parse_memory(const struct flag *flag, const char *value);      /* enum memory_choice */
enum status parse_decode(const struct flag *flag, const char *value);      /* enum decode_choice */
/* struct source_spec: a pixel format, or one of a V4L2 camera's compressed formats */
enum status parse_camera_format(const struct flag *flag, const char *value);

/* Parses the words from the command's name on, and runs it or prints its help. */
enum status command_run(const struct command *command, int argc, char **argv);

void command_print_help(const struct command *command);

#endif
