/* A command with a dependency of its own is another program, so that the tool starts without it. */
#include "commands/commands.h"
#include "toolkit/console.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PATH_ROOM (PATH_MAX + 64)

static bool remove_suffix(char *text, const char *suffix)
{
    size_t length = strlen(text), count = strlen(suffix);

    if (length < count || strcmp(text + length - count, suffix) != 0)
        return false;
    text[length - count] = '\0';
    return true;
}

/* gpuring-NAME lies beside the tool, or in src/NAME of a build tree. Sets errno if it fails. */
static bool find_external(const char *name, char path[PATH_ROOM])
{
    char folder[PATH_MAX] = "";

    if (readlink("/proc/self/exe", folder, sizeof folder - 1) < 0)
        return false;
    *strrchr(folder, '/') = '\0';
    if (remove_suffix(folder, "/src/cli/.libs") || remove_suffix(folder, "/src/cli"))
        snprintf(path, PATH_ROOM, "%s/src/%s/gpuring-%s", folder, name, name);
    else
        snprintf(path, PATH_ROOM, "%s/gpuring-%s", folder, name);
    return true;
}

bool has_external(const char *name)
{
    char path[PATH_ROOM];

    return find_external(name, path) && access(path, X_OK) == 0;
}

/* Becomes gpuring-NAME, and replaces words[0]. It returns only to report a failure. */
static enum status run_external(const char *name, const char *dependency, char **words)
{
    char path[PATH_ROOM];

    if (!find_external(name, path))
        return fail("cannot tell where the tool lies: %s", strerror(errno));
    words[0] = path;
    execv(path, words);
    if (errno == ENOENT)
        return fail("%s was not built or installed; building it needs %s", path, dependency);
    return fail("cannot run %s: %s", path, strerror(errno));
}

static enum status run_server(char **words)
{
    return run_external("serve", "libmicrohttpd", words + 1);
}

/* It is both ends of the bridge, and so gets the command's name. */
static enum status run_bridge(char **words)
{
    return run_external("bridge", "OpenSSL", words);
}

const struct command serve_command = {
    .name = "serve",
    .summary = "show the rings in a web browser, and give Prometheus their metrics",
    .is_external = true,
    .run = run_server,
};

const struct command export_command = {
    .name = "export",
    .summary = "offer rings to other machines and GPUs",
    .is_external = true,
    .run = run_bridge,
};

const struct command import_command = {
    .name = "import",
    .summary = "make a ring here from one that is exported",
    .is_external = true,
    .run = run_bridge,
};
