#include "media/ffmpeg_module.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

/* The module lies beside the libgpuring in use, so it follows a prefix that is moved or copied. */
#define MODULE_FILE "gpuring/ffmpeg.so"

static void find_module(char path[PATH_MAX])
{
    Dl_info library;

    /* A string lies in the library itself, where a function's address may be a stub's. */
    const char *file = dladdr(gpuring_version(), &library) ? library.dli_fname : "/";
    const char *slash = strrchr(file, '/');
    snprintf(path, PATH_MAX, "%.*s" MODULE_FILE, slash ? (int)(slash + 1 - file) : 0, file);
}

const struct ffmpeg_module *ffmpeg_module_load(struct ffmpeg_problem *problem)
{
    char path[PATH_MAX];

    if (!HAVE_FFMPEG) {
        *problem = (struct ffmpeg_problem){"this gpuring was built without FFmpeg"};
        return NULL;
    }
    find_module(path);

    /* The dynamic linker keeps the one copy, and makes each later call quick. */
    void *handle = dlopen(path, RTLD_LAZY | RTLD_NODELETE);
    const struct ffmpeg_module *module = handle ? dlsym(handle, "gpuring_ffmpeg_module") : NULL;
    if (!module) {
        snprintf(problem->text, sizeof problem->text, "FFmpeg's libraries do not load (%s)",
                 dlerror());
    } else if (strcmp(module->version, FFMPEG_MODULE_VERSION) != 0) {
        snprintf(problem->text, sizeof problem->text,
                 "FFmpeg's libraries do not load (%.300s has version %.32s, not %s)", path,
                 module->version, FFMPEG_MODULE_VERSION);
        module = NULL;
    }
    if (handle)
        dlclose(handle);
    return module;
}
