/* A command with a dependency of its own is another program, so that the tool starts without it. */
#ifndef CLI_EXTERNAL_H
#define CLI_EXTERNAL_H

#include "toolkit/status.h"

/* Becomes gpuring-NAME, which lies beside the tool, or in src/NAME of a build tree. words[0] is
 * replaced. It returns only to report a failure. */
enum status run_external(const char *name, const char *dependency, char **words);

#endif
