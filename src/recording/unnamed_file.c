#include "recording/unnamed_file.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int open_in(const char *folder)
{
    char path[PATH_MAX];

    if (!folder || !*folder ||
        snprintf(path, sizeof path, "%s/.gpuring-XXXXXX", folder) >= (int)sizeof path)
        return -1;

    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

int unnamed_file_open(const char *usual_folder, const char *beside)
{
    char path[PATH_MAX];
    int fd = -1;

    snprintf(path, sizeof path, "%s", beside);

    const char *folders[] = {getenv("TMPDIR"), usual_folder, dirname(path)};
    for (size_t i = 0; fd < 0 && i < sizeof folders / sizeof *folders; i++)
        fd = open_in(folders[i]);
    return fd;
}
