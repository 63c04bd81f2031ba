#include "recording/playlist.h"

#include "media/text.h"
#include "recording/bag_paths.h"
#include "recording/compression.h"
#include "recording/log_kinds.h"
#include "recording/mcap_span.h"
#include "recording/packed_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC_SIZE 8

struct listed_file {
    char *path;
    size_t given, sorted; /* its place among the paths, before and after sort_siblings() */
    uint64_t size, first_time;
    struct buffer topics;   /* an array of those that it may have messages of */
    struct time_span times; /* of its messages, or a last of 0 if only reading can tell */
    size_t bag, pieces;     /* the sorted place of its bag's first file, which counts them all */
    bool is_packed, is_cut, is_missing;
    bool is_unseen;  /* it has the first time of the file before, and plays after that */
    int unpacked_fd; /* if it is kept, or -1 */
};

/* == One file == */

static struct slice read_magic(int fd, uint8_t bytes[MAGIC_SIZE])
{
    ssize_t count = pread(fd, bytes, MAGIC_SIZE, 0);

    return (struct slice){bytes, count < 0 ? 0 : (size_t)count};
}

static enum media_result open_path(struct playlist *playlist, struct listed_file *listed, int *fd)
{
    uint8_t magic[MAGIC_SIZE];
    struct stat info;

    *fd = open(listed->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (*fd < 0 || fstat(*fd, &info) < 0)
        return media_fail(playlist->context, "cannot open %s: %s", listed->path, strerror(errno));
    if (!S_ISREG(info.st_mode))
        return media_fail(playlist->context, "%s is not a regular file", listed->path);
    listed->size = (uint64_t)info.st_size;
    listed->is_packed = is_zstd(read_magic(*fd, magic));
    return MEDIA_OK;
}

static enum media_result unpack(struct playlist *playlist, struct listed_file *listed, int *fd)
{
    struct packed_file packed = {playlist->context, listed->path, *fd, playlist->limit, -1, false};
    enum media_result result = packed_file_unpack(&packed);

    close(*fd);
    *fd = packed.unpacked_fd;
    listed->is_cut = packed.is_cut;
    if (!result && !playlist->keeps_unpacked)
        listed->unpacked_fd = *fd;
    playlist->keeps_unpacked = true;
    return result;
}

/* Call close_file() whatever the result. */
static enum media_result open_file(struct playlist *playlist, struct listed_file *listed,
                                   struct log_file *file)
{
    uint8_t bytes[MAGIC_SIZE];
    enum media_result result = MEDIA_OK;

    *file = (struct log_file){.context = playlist->context,
                              .topics = playlist->topics,
                              .name = listed->path,
                              .fd = listed->unpacked_fd,
                              .limit = playlist->limit,
                              .may_be_empty = playlist->has_several,
                              .span = playlist->has_span ? &playlist->span : NULL};
    if (file->fd < 0) {
        result = open_path(playlist, listed, &file->fd);
        if (!result && listed->is_packed)
            result = unpack(playlist, listed, &file->fd);
    }
    if (result)
        return result;

    struct slice magic = read_magic(file->fd, bytes);
    if (slice_is(magic, "#ROSBAG "))
        return media_fail(playlist->context,
                          "%s is a ROS 1 bag; 'rosbags-convert --src FILE --dst FOLDER' (from 'pip "
                          "install rosbags') or 'mcap convert' makes one that plays",
                          listed->path);
    return log_file_open(file, slice_is(magic, "SQLite f") ? &sqlite_log : &mcap_log);
}

static void close_file(const struct listed_file *listed, struct log_file *file)
{
    log_file_close(file);
    if (file->fd >= 0 && file->fd != listed->unpacked_fd)
        close(file->fd);
}

/* == Their order == */

static enum media_result look_into(struct playlist *playlist, struct listed_file *listed,
                                   file_visitor *visit, void *user)
{
    struct log_file file;
    enum media_result result = open_file(playlist, listed, &file);

    if (!result)
        result = visit(user, &file);
    if (!result && !file.has_packets && !file.has_message)
        log_file_next(&file, &(struct message){0});
    if (result == MEDIA_ERROR && listed != playlist->files && file.kind == &sqlite_log &&
        !log_file_channel_count(&file))
        result = MEDIA_OK; /* a last piece that is spoilt costs the others nothing */
    if (file.has_message)
        listed->first_time = file.first_time;
    for (size_t i = 0; i < log_file_channel_count(&file); i++) {
        const struct channel *channel = log_file_channel(&file, i);

        if (!channel->is_empty && log_file_wants(&file, channel))
            put_bytes(&listed->topics,
                      (struct slice){(const uint8_t *)&channel->topic, sizeof(void *)});
    }
    playlist->has_recording |= file.has_packets;
    close_file(listed, &file);
    return listed->topics.failed ? media_fail(playlist->context, "out of memory") : result;
}

static int by_name(const void *a, const void *b)
{
    return strverscmp(((const struct listed_file *)a)->path, ((const struct listed_file *)b)->path);
}

/* A shell gives 0, 1, 10, 11, 2. Other files stay where they were given. */
static void sort_siblings(struct listed_file *files, size_t count)
{
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && bag_paths_are_siblings(files[end - 1].path, files[end].path) &&
               strcmp(files[first].path, files[end].path) != 0)
            end++;
        qsort(files + first, end - first, sizeof *files, by_name);
    }
}

static int by_first_time(const void *first, const void *second)
{
    const struct listed_file *a = first, *b = second;

    if (a->first_time != b->first_time)
        return a->first_time < b->first_time ? -1 : 1;
    return (a->sorted > b->sorted) - (a->sorted < b->sorted);
}

static int as_given(const void *first, const void *second)
{
    const struct listed_file *a = first, *b = second;

    return (a->given > b->given) - (a->given < b->given);
}

static int by_peeked_time(const void *first, const void *second)
{
    const struct listed_file *a = first, *b = second;

    if (a->times.first != b->times.first)
        return a->times.first < b->times.first ? -1 : 1;
    return as_given(a, b);
}

/* A piece that a bag's description names, or that a link points to, may not have been copied. */
static void note_missing(struct playlist *playlist)
{
    const struct listed_file *first = NULL, *after_hole = NULL;
    size_t missing = 0;

    for (size_t i = 0; i < playlist->count; i++) {
        struct listed_file *listed = &playlist->files[i];

        listed->is_missing = access(listed->path, F_OK) < 0 && errno == ENOENT;
        if (listed->is_missing && !missing++)
            first = listed;
        if (i && !after_hole && bag_paths_skip_a_piece(listed[-1].path, listed->path))
            after_hole = listed;
    }
    if (first)
        media_say(playlist->context, MEDIA_EVENT, "%s is missing%s", first->path,
                  missing > 1 ? text_format(", and %zu more", missing - 1).chars : "");
    else if (after_hole)
        media_say(playlist->context, MEDIA_EVENT,
                  "%s follows %s: if they are pieces of one bag, it lacks what came between",
                  after_hole->path, after_hole[-1].path);
}

static bool is_limited(const struct playlist *playlist)
{
    return playlist->start.kind || playlist->end.kind;
}

/* Finds when a file begins, and if that is cheap when it ends. */
static enum media_result peek_times(struct playlist *playlist, struct listed_file *listed)
{
    struct log_file file;
    int fd;
    enum media_result result = open_path(playlist, listed, &fd);
    bool is_known = !result && mcap_peek_times(fd, listed->size, &listed->times);

    if (fd >= 0)
        close(fd);
    if (result || is_known)
        return result;
    listed->times.first = UINT64_MAX;
    if ((playlist->start.kind != MOMENT_OFFSET && playlist->end.kind != MOMENT_OFFSET) ||
        (listed != playlist->files && bag_paths_are_siblings(listed[-1].path, listed->path)))
        return MEDIA_OK;
    /* Whatever is wrong with it is met again later. */
    if (!open_file(playlist, listed, &file) && !log_file_next(&file, &(struct message){0}))
        listed->times.first = file.first_time;
    close_file(listed, &file);
    return MEDIA_OK;
}

static uint64_t log_time_of(struct moment moment, uint64_t beginning)
{
    uint64_t origin = moment.kind == MOMENT_OFFSET ? MIN(beginning, INT64_MAX) : 0;

    return origin + (uint64_t)moment.ns;
}

static enum media_result find_span(struct playlist *playlist)
{
    struct time_span *extent = &playlist->extent;

    *extent = (struct time_span){UINT64_MAX, 0};
    for (size_t i = 0; i < playlist->count; i++) {
        if (playlist->files[i].is_missing)
            continue;
        if (peek_times(playlist, &playlist->files[i]))
            return MEDIA_ERROR;
        extent->first = MIN(extent->first, playlist->files[i].times.first);
        extent->last = MAX(extent->last, playlist->files[i].times.last);
    }
    if (playlist->start.kind)
        playlist->span.first = log_time_of(playlist->start, extent->first);
    if (playlist->end.kind)
        playlist->span.last = log_time_of(playlist->end, extent->first);
    playlist->has_span = true;
    if (playlist->span.last < playlist->span.first)
        return media_fail_usage(playlist->context, "--end comes before --start");
    return MEDIA_OK;
}

static bool is_outside_span(const struct playlist *playlist, const struct listed_file *listed)
{
    const struct time_span *span = &playlist->span;

    return listed->times.last &&
           (listed->times.first - MIN(listed->times.first, LONGEST_REORDERING) > span->last ||
            listed->times.last < span->first - MIN(span->first, BAG_LEAD_IN));
}

/* A missing piece lay between its neighbours. */
static void guess_missing_times(struct playlist *playlist)
{
    struct listed_file *files = playlist->files;

    for (size_t i = 1; i < playlist->count; i++) {
        if (files[i].is_missing && bag_paths_are_siblings(files[i - 1].path, files[i].path))
            files[i].times.first = files[i - 1].is_missing || files[i - 1].times.last == UINT64_MAX
                                       ? files[i - 1].times.first
                                       : files[i - 1].times.last;
    }
    for (size_t i = playlist->count; i--;) {
        const struct listed_file *next = &files[i + 1];

        if (!files[i].is_missing)
            continue;
        files[i].times.last = UINT64_MAX;
        if (i + 1 < playlist->count && next->times.last &&
            bag_paths_are_siblings(files[i].path, next->path))
            files[i].times.last = next->is_missing ? next->times.last : next->times.first;
    }
}

/* Such files are never opened again. */
static void forget_files_outside_span(struct playlist *playlist)
{
    size_t kept = 0;

    for (size_t i = 0; i < playlist->count; i++) {
        if (is_outside_span(playlist, &playlist->files[i]))
            free(playlist->files[i].path);
        else
            playlist->files[kept++] = playlist->files[i];
    }
    playlist->count = kept;
}

/* Unpacking every piece of a large bag would hold up the start for minutes, so only the first is
 * looked into, and the others go by their numbers. */
static enum media_result survey(struct playlist *playlist, size_t index, file_visitor *visit,
                                void *user)
{
    struct listed_file *listed = &playlist->files[index], *before = index ? listed - 1 : listed;
    const struct listed_file *head = &playlist->files[before->bag];
    bool continues = head->topics.size && bag_paths_are_siblings(head->path, listed->path);
    int fd = -1;
    enum media_result result = listed->is_missing ? MEDIA_OK : open_path(playlist, listed, &fd);

    listed->bag = continues ? before->bag : index;
    playlist->files[listed->bag].pieces++;
    if (fd >= 0)
        close(fd);
    playlist->total_size += listed->size;
    listed->sorted = index;
    listed->first_time = before->first_time;
    listed->is_unseen = listed->is_missing || (listed->is_packed && before->is_packed &&
                                               bag_paths_are_siblings(before->path, listed->path));
    return result || listed->is_unseen ? result : look_into(playlist, listed, visit, user);
}

static bool share_a_topic(const struct listed_file *a, const struct listed_file *b)
{
    for (size_t i = 0; i < a->topics.size; i += sizeof(void *)) {
        for (size_t j = 0; j < b->topics.size; j += sizeof(void *)) {
            if (!memcmp(a->topics.data + i, b->topics.data + j, sizeof(void *)))
                return true;
        }
    }
    return false;
}

/* Two runs of a simulator have the same times, and their pieces must not take turns. So what shares
 * a topic with the bag that starts at files[0] moves behind its last piece. */
static void keep_bag_together(struct listed_file *files, size_t count)
{
    size_t last = 0;
    bool moves = false;

    for (size_t i = 1, found = 1; i < count && found < files->pieces; i++) {
        if (files[i].bag == files->bag) {
            last = i;
            found++;
        }
    }
    for (size_t i = 1; i < last; i++) {
        moves = files[i].bag != files->bag &&
                (files[i].is_unseen ? moves : share_a_topic(files, &files[i]));
        if (moves) {
            files[i].first_time = files[last].first_time;
            files[i].sorted += files[last].sorted + 1;
        }
    }
    qsort(files + 1, last, sizeof *files, by_first_time);
}

enum media_result playlist_open(struct playlist *playlist, char *const *paths, file_visitor *visit,
                                void *user)
{
    struct buffer found = {0};
    enum media_result result = bag_paths_find(playlist->context, paths, &found);
    size_t count = found.size / sizeof(char *);

    playlist->files = calloc(count + 1, sizeof *playlist->files);
    for (size_t i = 0; i < count; i++) {
        char *path = ((char **)found.data)[i];

        if (playlist->files)
            playlist->files[i] = (struct listed_file){path, i, .unpacked_fd = -1};
        else
            free(path);
    }
    buffer_free(&found);
    if (!playlist->files)
        return media_fail(playlist->context, "out of memory");
    playlist->count = count;
    playlist->has_several = count > 1;
    sort_siblings(playlist->files, count);
    note_missing(playlist);
    playlist->span = (struct time_span){0, UINT64_MAX};
    if (!result && is_limited(playlist))
        result = find_span(playlist);
    guess_missing_times(playlist);
    forget_files_outside_span(playlist);
    for (size_t i = 0; !result && i < playlist->count; i++)
        result = survey(playlist, i, visit, user);
    qsort(playlist->files, playlist->count, sizeof *playlist->files,
          !playlist->has_recording ? by_first_time
          : playlist->by_time      ? by_peeked_time
                                   : as_given);
    for (size_t i = 0; !playlist->has_recording && i < playlist->count; i++)
        keep_bag_together(playlist->files + i, playlist->count - i);
    return result;
}

/* == Playing == */

static bool may_merge(const struct listed_file *a, const struct listed_file *b)
{
    if (a->is_unseen || b->is_unseen || !a->topics.size || !b->topics.size)
        return false;
    return a->bag == b->bag || !share_a_topic(a, b);
}

/* Whether the next file must be open before an open one's message is given. */
static bool is_due(const struct playlist *playlist, const struct message *earliest)
{
    const struct listed_file *next = &playlist->files[playlist->started];
    bool due = playlist->started < playlist->count && playlist->open_count < PLAYLIST_MOST_OPEN &&
               !playlist->has_recording && next->first_time <= earliest->log_time;

    for (size_t i = 0; due && i < playlist->open_count; i++)
        due = may_merge(playlist->open[i]->listed, next);
    return due;
}

static enum media_result start_next(struct playlist *playlist)
{
    struct playing *playing = calloc(1, sizeof *playing);

    if (!playing)
        return media_fail(playlist->context, "out of memory");
    playlist->open[playlist->open_count++] = playing;
    playing->listed = &playlist->files[playlist->started++];
    return open_file(playlist, playing->listed, &playing->file);
}

static void finish(struct playlist *playlist, size_t index)
{
    struct playing *playing = playlist->open[index];

    playlist->played_size += playing->listed->size;
    close_file(playing->listed, &playing->file);
    free(playing);
    for (playlist->open_count--; index < playlist->open_count; index++)
        playlist->open[index] = playlist->open[index + 1];
}

/* Gives each open file a next message, and closes those that have none. It stops at one that is
 * cut, and leaves its path. */
static enum media_result refill(struct playlist *playlist, const char **cut_path)
{
    for (size_t i = 0; i < playlist->open_count && !*cut_path;) {
        struct playing *playing = playlist->open[i];
        enum media_result result =
            playing->next.channel ? MEDIA_OK : log_file_next(&playing->file, &playing->next);

        if (media_interrupted(playlist->context))
            return MEDIA_END;
        if (result == MEDIA_OK) {
            playing->is_past_span |= playing->next.log_time > playlist->span.last;
            i++;
            continue;
        }
        if (result != MEDIA_END)
            return result;
        if ((playing->file.is_cut || playing->listed->is_cut) && !playing->is_past_span)
            *cut_path = playing->listed->path;
        finish(playlist, i);
    }
    return MEDIA_OK;
}

static struct playing *find_earliest(const struct playlist *playlist)
{
    struct playing *earliest = NULL;

    for (size_t i = 0; i < playlist->open_count; i++) {
        if (!earliest || playlist->open[i]->next.log_time < earliest->next.log_time)
            earliest = playlist->open[i];
    }
    return earliest;
}

static double fraction_played(const struct playlist *playlist)
{
    double size = (double)playlist->played_size;

    for (size_t i = 0; i < playlist->open_count; i++)
        size += playlist->open[i]->file.fraction * (double)playlist->open[i]->listed->size;
    return size < (double)playlist->total_size ? size / (double)playlist->total_size : 1;
}

enum media_result playlist_next(struct playlist *playlist, struct playlist_item *item)
{
    *item = (struct playlist_item){0};
    for (;;) {
        enum media_result result = refill(playlist, &item->path);
        struct playing *earliest = find_earliest(playlist);

        if (result || item->path)
            return result;
        if (earliest && !is_due(playlist, &earliest->next)) {
            item->message = earliest->next;
            item->file = &earliest->file;
            item->path = earliest->listed->path;
            item->fraction = fraction_played(playlist);
            earliest->next.channel = NULL;
            return MEDIA_OK;
        }
        item->follows_seam |= !earliest;
        if (playlist->started < playlist->count && playlist->files[playlist->started].is_missing) {
            item->path = playlist->files[playlist->started++].path;
            return MEDIA_OK;
        }
        result = playlist->started < playlist->count ? start_next(playlist) : MEDIA_END;
        if (result)
            return result;
    }
}

void playlist_rewind(struct playlist *playlist)
{
    while (playlist->open_count)
        finish(playlist, playlist->open_count - 1);
    playlist->started = playlist->played_size = 0;
}

void playlist_close(struct playlist *playlist)
{
    playlist_rewind(playlist);
    for (size_t i = 0; i < playlist->count; i++) {
        free(playlist->files[i].path);
        buffer_free(&playlist->files[i].topics);
        if (playlist->files[i].unpacked_fd >= 0)
            close(playlist->files[i].unpacked_fd);
    }
    free(playlist->files);
}
