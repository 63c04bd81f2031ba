#ifndef BRIDGE_COMMANDS_H
#define BRIDGE_COMMANDS_H

#include "common/args.h"

extern const struct command export_command;
extern const struct command import_command;

#endif
