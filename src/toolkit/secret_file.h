/* The secret that lets someone in: the page's token, or the bridge's key. */
#ifndef TOOLKIT_SECRET_FILE_H
#define TOOLKIT_SECRET_FILE_H

#include "toolkit/status.h"

#include <limits.h>
#include <stdbool.h>

#define MIN_SECRET 16
#define MAX_SECRET 256

struct secret {
    char text[MAX_SECRET + 1]; /* printable ASCII with no spaces, padded with zeros */
    char path[PATH_MAX];       /* of its file, or empty if it came from none */
    bool is_new;               /* whether this process made that file */
};

/* Reads the secret in a file. If path is NULL, that is the user's own file, gpuring/NAME in
 * $XDG_CONFIG_HOME or ~/.config, which is made on first use. The name is "token" or "key", and
 * messages take the flag that gives a path to be --NAME-file. */
enum status secret_load(const char *name, const char *path, struct secret *secret);

/* The same for a secret that is given as text. */
enum status secret_parse(const char *name, const char *text, struct secret *secret);

/* Makes a random secret of 256 bits. On failure it is empty, and errno is set. */
bool secret_make(struct secret *secret);

/* Nothing matches an empty secret. The time taken depends on neither its bytes nor its length. */
bool secret_matches(const struct secret *secret, const char *guess);

#endif
