/* What every program does around its command. */
#ifndef TOOLKIT_PROGRAM_H
#define TOOLKIT_PROGRAM_H

#include "toolkit/status.h"

#include <stdint.h>

/* Call it first. It prepares the standard streams, the locale and the signals. */
void program_begin(void);

/* Finishes the output, and gives the exit code. */
int program_end(enum status status);

/* Lets the process attach to many rings. Gives how many descriptors it may now have. */
uint64_t raise_descriptor_limit(void);

#endif
