#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "toolkit/args.h"

extern const struct command send_command;
extern const struct command cameras_command;
extern const struct command recv_command;
extern const struct command record_command;
extern const struct command replay_command;
extern const struct command repair_command;
extern const struct command export_command;
extern const struct command import_command;
extern const struct command hold_command;
extern const struct command rmgroup_command;
extern const struct command ls_command;
extern const struct command stat_command;
extern const struct command top_command;
extern const struct command why_command;
extern const struct command trace_command;
extern const struct command snapshot_command;
extern const struct command clip_command;
extern const struct command serve_command;
extern const struct command doctor_command;
extern const struct command demo_command;

/* Whether the program gpuring-NAME, which some commands become, is installed with the tool. */
bool has_external(const char *name);

#endif
