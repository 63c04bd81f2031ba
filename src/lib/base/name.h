/* Names of rings and groups. */
#ifndef GR_NAME_H
#define GR_NAME_H

#include <stddef.h>
#include <stdint.h>

/* Checks that a name has 1 to longest bytes and no control character. what is for the message. */
int gr_name_check(const char *what, const char *name, size_t longest);

/* A name as one word, which is never 0. */
uint64_t gr_name_hash(const char *name);

#endif
