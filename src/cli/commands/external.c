#include "commands/external.h"

#include "toolkit/console.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool remove_suffix(char *text, const char *suffix)
{
    size_t length = strlen(text), count = strlen(suffix);

    if (length < count || strcmp(text + length - count, suffix) != 0)
        return false;
    text[length - count] = '\0';
    return true;
}

enum status run_external(const char *name, const char *dependency, char **words)
{
    char folder[PATH_MAX] = "", path[2 * PATH_MAX];

    if (readlink("/proc/self/exe", folder, sizeof folder - 1) < 0)
        return fail("cannot tell where the tool lies: %s", strerror(errno));
    *strrchr(folder, '/') = '\0';
    if (remove_suffix(folder, "/src/cli/.libs") || remove_suffix(folder, "/src/cli"))
        snprintf(path, sizeof path, "%s/src/%s/gpuring-%s", folder, name, name);
    else
        snprintf(path, sizeof path, "%s/gpuring-%s", folder, name);
    words[0] = path;
    execv(path, words);
    if (errno == ENOENT)
        return fail("%s was not built or installed; building it needs %s", path, dependency);
    return fail("cannot run %s: %s", path, strerror(errno));
}
