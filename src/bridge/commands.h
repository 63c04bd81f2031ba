#ifndef BRIDGE_COMMANDS_H
#define BRIDGE_COMMANDS_H

#include "toolkit/args.h"

extern const struct command export_command;
extern const struct command import_command;

#endif
