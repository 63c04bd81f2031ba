#include "recording/numbered_files.h"

#include "media/output_file.h"
#include "media/text.h"
#include "recording/repair.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define EXTENSION ".mcap"
#define DIGITS 6
#define FIRST_LONG_NUMBER 1000000

struct numbered_file {
    uint64_t number;
    ino_t inode;
};

static struct numbered_file *files_in(const struct buffer *list)
{
    return (void *)list->data;
}

static size_t count_of(const struct buffer *list)
{
    return list->size / sizeof(struct numbered_file);
}

/* numbered_files_open() has checked that there is room. */
static void name_file(const struct numbered_files *files, uint64_t number, char name[PATH_MAX])
{
    const char *path = files->path;
    int stem = (int)(strlen(path) - (has_extension(path, EXTENSION) ? strlen(EXTENSION) : 0));

    snprintf(name, PATH_MAX, "%.*s-%0*" PRIu64 EXTENSION, stem, path, DIGITS, number);
}

/* == What earlier runs left == */

static enum media_result examine(struct numbered_files *files, uint64_t number, const char *name)
{
    int fd = open(name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat info = {0};
    bool is_own = fd >= 0 && recording_has_number(fd, number);

    /* A longer number on some other file is more likely a date. */
    if (number > files->number && (is_own || number < FIRST_LONG_NUMBER))
        files->number = number;
    if (fd < 0)
        return MEDIA_OK;

    enum recording_state state = fstat(fd, &info) == 0 ? recording_state(fd) : RECORDING_FOREIGN;
    bool is_claimed = state != RECORDING_FOREIGN && output_file_is_claimed(fd);
    struct numbered_file file = {number, info.st_ino};
    close(fd);
    if (is_claimed)
        return media_fail(files->context, "%s is being written by another process", name);
    if (is_own || state == RECORDING_EMPTY)
        put_object(is_own ? &files->kept : &files->empty, file);
    if (state == RECORDING_UNFINISHED)
        put_object(&files->unfinished, file);
    return MEDIA_OK;
}

static int by_number(const void *left, const void *right)
{
    const struct numbered_file *a = left, *b = right;

    return (a->number > b->number) - (a->number < b->number);
}

static enum media_result scan(struct numbered_files *files)
{
    char name[PATH_MAX], folder[PATH_MAX];
    enum media_result result = MEDIA_OK;

    name_file(files, 0, name);
    const char *slash = strrchr(name, '/'), *base = slash ? slash + 1 : name;
    size_t prefix = strlen(base) - strlen(EXTENSION) - DIGITS;
    snprintf(folder, sizeof folder, "%.*s.", (int)(base - name), name);

    DIR *entries = opendir(folder);
    if (!entries)
        return MEDIA_OK;
    for (const struct dirent *entry; !result && (entry = readdir(entries));) {
        if (strncmp(entry->d_name, base, prefix) != 0)
            continue;
        uint64_t number = strtoull(entry->d_name + prefix, NULL, 10);
        name_file(files, number, name);
        if (number < UINT32_MAX && strcmp(entry->d_name, base) == 0)
            result = examine(files, number, name);
    }
    closedir(entries);
    if (files->kept.size)
        qsort(files->kept.data, count_of(&files->kept), sizeof(struct numbered_file), by_number);
    return result;
}

/* A repair reads the whole file, and the cameras do not wait. */
static void *repair_all(void *argument)
{
    struct numbered_files *files = argument;
    struct media_context *context = &files->repairs;
    char name[PATH_MAX];

    for (size_t i = 0; i < count_of(&files->unfinished) && !media_interrupted(context); i++) {
        name_file(files, files_in(&files->unfinished)[i].number, name);
        if (recording_repair(context, name) == MEDIA_ERROR && access(name, F_OK) == 0)
            media_say(context, MEDIA_EVENT, "cannot repair a file: %s", context->message);
    }
    return NULL;
}

enum media_result numbered_files_open(struct numbered_files *files)
{
    struct media_context *context = files->context;

    if (strlen(files->path) > PATH_MAX - sizeof "-18446744073709551615" EXTENSION)
        return media_fail(context, "the file's name is too long");

    enum media_result result = scan(files);
    if (result || !files->unfinished.size)
        return result;
    if (media_context_init(&files->repairs, context->notify, context->user))
        return media_fail(context, "%s", files->repairs.message);

    int error = pthread_create(&files->repairer, NULL, repair_all, files);
    files->is_repairing = !error;
    if (!error)
        return MEDIA_OK;
    media_context_close(&files->repairs);
    return media_fail(context, "cannot start a thread for repairs: %s", strerror(error));
}

/* == This run == */

void numbered_files_next(struct numbered_files *files, char name[PATH_MAX])
{
    struct stat info;

    /* Two recorders that start at once must choose the same name, so that one is refused. */
    do
        name_file(files, ++files->number, name);
    while (lstat(name, &info) == 0 && (info.st_size || !S_ISREG(info.st_mode)));
}

/* Something else may have taken a file's name, or have filled one that was empty. */
static void remove_oldest(struct numbered_files *files, struct buffer *list, uint64_t keep)
{
    size_t count = count_of(list) > keep ? count_of(list) - keep : 0;
    struct numbered_file *oldest = files_in(list);
    char name[PATH_MAX];
    struct stat info;

    if (!count)
        return;
    for (size_t i = 0; i < count; i++) {
        name_file(files, oldest[i].number, name);
        if (lstat(name, &info) == 0 && info.st_ino == oldest[i].inode &&
            (list != &files->empty || !info.st_size) && unlink(name) < 0)
            media_say(files->context, MEDIA_EVENT, "cannot remove %s: %s", name, strerror(errno));
    }
    list->size -= count * sizeof *oldest;
    memmove(oldest, oldest + count, list->size);
}

enum media_result numbered_files_add(struct numbered_files *files, int fd, uint64_t keep)
{
    struct stat info = {0};

    remove_oldest(files, &files->empty, 0);
    if (!keep)
        return MEDIA_OK;
    fstat(fd, &info);

    struct numbered_file file = {files->number, info.st_ino};
    put_object(&files->kept, file);
    if (files->kept.failed)
        return media_fail(files->context, "out of memory");
    remove_oldest(files, &files->kept, keep);
    return MEDIA_OK;
}

void numbered_files_close(struct numbered_files *files)
{
    if (files->is_repairing) {
        if (media_interrupted(files->context))
            media_interrupt(&files->repairs);
        pthread_join(files->repairer, NULL);
        media_context_close(&files->repairs);
    }
    buffer_free(&files->kept);
    buffer_free(&files->empty);
    buffer_free(&files->unfinished);
}
