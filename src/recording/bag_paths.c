#include "recording/bag_paths.h"

#include "recording/bag_description.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define DESCRIPTION "metadata.yaml"
#define MOST_PIECES 100000 /* a higher number is a date or a time */

static const char *const extensions[] = {".mcap",     ".db3",     ".mcap.zstd", ".db3.zstd",
                                         ".mcap.zst", ".db3.zst", NULL};
static const char *const companions[] = {DESCRIPTION, ".db3-wal", ".db3-shm", ".db3-journal", NULL};

/* The length of a path without the ending, or 0 if it has none of them. */
static size_t length_before(const char *path, const char *const *endings)
{
    size_t length = strlen(path);

    for (; *endings; endings++) {
        if (length > strlen(*endings) && !strcasecmp(path + length - strlen(*endings), *endings))
            return length - strlen(*endings);
    }
    return 0;
}

/* Up to and with the underscore before the number, or 0. */
static size_t series_length(const char *path)
{
    size_t stem = length_before(path, extensions), length = stem;

    while (length && isdigit((unsigned char)path[length - 1]))
        length--;
    return length && length < stem && path[length - 1] == '_' ? length : 0;
}

bool bag_paths_are_siblings(const char *a, const char *b)
{
    size_t length = series_length(a);

    return length && length == series_length(b) && !memcmp(a, b, length) && strcmp(a, b) != 0;
}

bool bag_paths_skip_a_piece(const char *a, const char *b)
{
    size_t length = series_length(a);

    if (!bag_paths_are_siblings(a, b))
        return false;

    unsigned long next = strtoul(b + length, NULL, 10);
    return next && next < MOST_PIECES && next - 1 > strtoul(a + length, NULL, 10);
}

static bool have_one_stem(const char *a, const char *b)
{
    size_t stem = length_before(a, extensions);

    return stem && !strncmp(a, b, stem) && stem == length_before(b, extensions);
}

static bool is_other_form(const char *a, const char *b)
{
    return have_one_stem(a, b) && strcmp(a, b) != 0;
}

/* Takes the path. 'ros2 bag play' leaves an unpacked copy beside a file, as a conversion does. */
static enum media_result add(struct media_context *context, char *path, struct buffer *found)
{
    const char *last = found->size ? ((char **)(found->data + found->size))[-1] : "";

    if (path && is_other_form(last, path)) {
        media_say(context, MEDIA_EVENT, "leaving out %s, as a copy of %s", path, last);
        free(path);
        return MEDIA_OK;
    }
    if (path)
        put_object(found, path);
    if (path && !found->failed)
        return MEDIA_OK;
    free(path);
    return media_fail(context, "out of memory");
}

/* == A bag's folder == */

struct folder {
    char path[PATH_MAX];     /* with its slash, or empty for the working directory */
    struct buffer described; /* names, one after another, unless there is no description */
};

/* Gives the first after NULL, and NULL after the last. */
static const char *next_described(const struct folder *folder, const char *name)
{
    const char *names = (const char *)folder->described.data;
    size_t at = name ? (size_t)(name - names) + strlen(name) + 1 : 0;

    return at < folder->described.size ? names + at : NULL;
}

static char *path_in(const struct folder *folder, const char *name)
{
    char *path;

    return asprintf(&path, "%s%s", folder->path, name) < 0 ? NULL : path;
}

static bool has_file(const struct folder *folder, const char *name, size_t length,
                     const char *ending)
{
    char path[PATH_MAX + NAME_MAX];
    struct stat info;

    return length <= NAME_MAX &&
           snprintf(path, sizeof path, "%s%.*s%s", folder->path, (int)length, name, ending) > 0 &&
           (lstat(path, &info) == 0 || errno != ENOENT);
}

/* It may have been unpacked or converted since. */
static bool has_piece(const struct folder *folder, const char *name)
{
    size_t stem = length_before(name, extensions);

    for (const char *const *extension = extensions; stem && *extension; extension++) {
        if (has_file(folder, name, stem, *extension))
            return true;
    }
    return stem && has_file(folder, name, strlen(name), "");
}

/* The folder is the first bytes of a path. Free its description afterwards. */
static void open_folder(struct media_context *context, struct folder *folder, const char *path,
                        size_t length)
{
    char description[PATH_MAX + sizeof DESCRIPTION];
    const char *name = NULL;

    *folder = (struct folder){0};
    snprintf(folder->path, sizeof folder->path, "%.*s%s", (int)length, path,
             length && path[length - 1] != '/' ? "/" : "");
    snprintf(description, sizeof description, "%s" DESCRIPTION, folder->path);
    bag_description_read(context, description, &folder->described);
    do
        name = next_described(folder, name);
    while (name && !has_piece(folder, name));
    if (!name && folder->described.size) {
        media_say(
            context, MEDIA_EVENT,
            "cannot tell from %s whether the bag is whole: none of its files has kept its name",
            description);
        buffer_free(&folder->described);
    }
}

static bool belongs(const struct folder *folder, const char *file)
{
    for (const char *name = NULL; (name = next_described(folder, name));) {
        if (bag_paths_are_siblings(name, file) || have_one_stem(name, file))
            return true;
    }
    return !folder->described.size;
}

static int is_bag_file(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && entry->d_type != DT_DIR &&
           length_before(entry->d_name, extensions);
}

static enum media_result add_present(struct media_context *context, const struct folder *folder,
                                     struct buffer *found)
{
    const char *path = *folder->path ? folder->path : ".";
    struct dirent **entries;
    enum media_result result = MEDIA_OK;
    int count = scandir(path, &entries, is_bag_file, versionsort);

    if (count < 0)
        return media_fail(context, "cannot open %s: %s", path, strerror(errno));
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;

        if (!belongs(folder, name))
            media_say(context, MEDIA_EVENT, "leaving out %s%s, which " DESCRIPTION " does not name",
                      folder->path, name);
        else if (!result)
            result = add(context, path_in(folder, name), found);
        free(entries[i]);
    }
    free(entries);
    return count ? result
                 : media_fail(context, "the folder %s has no regular file named *.mcap or *.db3",
                              path);
}

static enum media_result add_missing(struct media_context *context, const struct folder *folder,
                                     struct buffer *found)
{
    enum media_result result = MEDIA_OK;

    for (const char *name = NULL; !result && (name = next_described(folder, name));) {
        if (length_before(name, extensions) && !has_piece(folder, name))
            result = add(context, path_in(folder, name), found);
    }
    return result;
}

static enum media_result add_folder(struct media_context *context, const char *path, size_t length,
                                    bool with_present, struct buffer *found)
{
    struct folder folder;

    open_folder(context, &folder, path, length);

    enum media_result result = with_present ? add_present(context, &folder, found) : MEDIA_OK;
    if (!result)
        result = add_missing(context, &folder, found);
    buffer_free(&folder.described);
    return result;
}

/* == The paths that were given == */

/* What else lies in a bag's folder comes along with a shell's "*". */
static bool is_companion(const char *path)
{
    return !strcmp(path, DESCRIPTION) || length_before(path, companions);
}

enum media_result bag_paths_find(struct media_context *context, char *const *paths,
                                 struct buffer *found)
{
    enum media_result result = MEDIA_OK;
    bool has_others = false;

    for (char *const *path = paths; *path; path++)
        has_others |= !is_companion(*path);
    for (; !result && *paths; paths++) {
        struct stat info;

        if (stat(*paths, &info) < 0)
            result = media_fail(context, "cannot open %s: %s", *paths, strerror(errno));
        else if (S_ISDIR(info.st_mode))
            result = add_folder(context, *paths, strlen(*paths), true, found);
        else if (!strcmp(basename(*paths), DESCRIPTION))
            result = add_folder(context, *paths, strlen(*paths) - strlen(DESCRIPTION), !has_others,
                                found);
        else if (!has_others || !is_companion(*paths))
            result = add(context, strdup(*paths), found);
    }
    return result;
}
