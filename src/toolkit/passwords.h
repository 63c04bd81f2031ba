/* Keeps the addresses on a command line, which may have passwords, from other eyes. */
#ifndef TOOLKIT_PASSWORDS_H
#define TOOLKIT_PASSWORDS_H

#include <stdbool.h>

/* Call it first. It points argv at copies of the addresses, and cuts the words that every user can
 * read in /proc down to scheme, host and port. Gives false if memory runs out. */
bool passwords_hide(char **argv);

/* Cuts those addresses down in the same way, wherever a message quotes one. */
void passwords_remove(char *message);

#endif
