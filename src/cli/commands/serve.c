/* The web server is a program of its own, so that only it needs libmicrohttpd. */
#include "commands/commands.h"
#include "common/console.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PROGRAM "gpuring-serve"

static bool remove_suffix(char *text, const char *suffix)
{
    size_t length = strlen(text), count = strlen(suffix);

    if (length < count || strcmp(text + length - count, suffix) != 0)
        return false;
    text[length - count] = '\0';
    return true;
}

static enum status run(char **words)
{
    char folder[PATH_MAX] = "", path[sizeof folder + sizeof "/src/serve/" PROGRAM];

    if (readlink("/proc/self/exe", folder, sizeof folder - 1) < 0)
        return fail("cannot tell where the tool lies: %s", strerror(errno));
    *strrchr(folder, '/') = '\0';
    bool in_build = remove_suffix(folder, "/src/cli/.libs") || remove_suffix(folder, "/src/cli");
    snprintf(path, sizeof path, "%s%s/" PROGRAM, folder, in_build ? "/src/serve" : "");
    words[0] = path;
    execv(path, words);
    if (errno == ENOENT)
        return fail("%s was not built or installed; building it needs libmicrohttpd", path);
    return fail("cannot run %s: %s", path, strerror(errno));
}

const struct command serve_command = {
    .name = "serve",
    .summary = "show the rings in a web browser, and give Prometheus their metrics",
    .is_external = true,
    .run = run,
};
