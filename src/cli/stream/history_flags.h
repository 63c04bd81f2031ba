/* The flags of the commands that keep a source's packets. */
#ifndef CLI_HISTORY_FLAGS_H
#define CLI_HISTORY_FLAGS_H

#include "media/history.h"
#include "toolkit/args.h"

extern struct history_options given_history_options;
extern const struct flag history_flags[];

#endif
