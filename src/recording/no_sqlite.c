/* In place of sqlite_log.c, in a build without SQLite. */
#include "recording/log_kinds.h"

static enum media_result refuse(struct log_file *file)
{
    return media_fail(file->context,
                      "%s is a bag in SQLite, and this gpuring was built without libsqlite3",
                      file->name);
}

static void close_nothing(struct log_file *file)
{
    (void)file;
}

const struct log_kind sqlite_log = {.state_size = 1, .open = refuse, .close = close_nothing};
