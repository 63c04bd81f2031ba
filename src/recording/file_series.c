#include "recording/file_series.h"

#include "media/clock.h"
#include "media/text.h"
#include "recording/crc32.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define EXTENSION ".mcap"
#define DIGITS 6
#define OPEN_FLAGS (O_WRONLY | O_NOCTTY | O_CLOEXEC)

/* More than the fields, topics and index entries that a frame adds to a file. */
#define OVERHEAD_PER_PART 2048

#define CLOCK_STEP (10 * MILLISECOND) /* the least that is taken for a setting of the clock */

struct own_file {
    uint64_t number;
    ino_t inode;
};

static bool is_split(const struct file_series *series)
{
    return series->options->split_size || series->options->split_ns;
}

static enum media_result cannot_write(const struct file_series *series)
{
    return media_fail(series->context, "cannot write to %s: %s", series->name, strerror(errno));
}

/* run.mcap becomes run-000001.mcap. The caller has checked that there is room. */
static void name_file(const struct file_series *series, uint64_t number, char name[PATH_MAX])
{
    const char *path = series->options->path;
    int stem = (int)(strlen(path) - (has_extension(path, EXTENSION) ? strlen(EXTENSION) : 0));

    snprintf(name, PATH_MAX, "%.*s-%0*" PRIu64 EXTENSION, stem, path, DIGITS, number);
}

/* A recorder that is restarted carries on from the files of the one before. */
static uint64_t highest_number(const struct file_series *series)
{
    char name[PATH_MAX], folder[PATH_MAX];
    uint64_t highest = 0;

    name_file(series, 0, name);
    const char *slash = strrchr(name, '/'), *base = slash ? slash + 1 : name;
    size_t prefix = strlen(base) - strlen(EXTENSION) - DIGITS;
    snprintf(folder, sizeof folder, "%.*s.", (int)(base - name), name);

    DIR *entries = opendir(folder);
    if (!entries)
        return 0;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        char *rest;

        if (strncmp(entry->d_name, base, prefix) != 0)
            continue;
        uint64_t number = strtoull(entry->d_name + prefix, &rest, 10);
        if (rest >= entry->d_name + prefix + DIGITS && strcmp(rest, EXTENSION) == 0 &&
            number > highest && number < UINT32_MAX)
            highest = number;
    }
    closedir(entries);
    return highest;
}

/* Gives a descriptor, or -1. */
static int create_next_number(struct file_series *series)
{
    char name[PATH_MAX];
    int fd;

    do {
        name_file(series, ++series->number, name);
        fd = open(name, OPEN_FLAGS | O_CREAT | O_EXCL, 0666);
    } while (fd < 0 && errno == EEXIST);
    if (fd < 0)
        media_fail(series->context, "cannot write to %s: %s", name, strerror(errno));
    return fd;
}

static enum media_result open_single(struct file_series *series, int *fd)
{
    struct stat info;

    snprintf(series->name, sizeof series->name, "%s", series->options->path);
    *fd = open(series->name, OPEN_FLAGS | O_CREAT | O_EXCL, 0666);
    series->is_new = *fd >= 0;
    if (*fd < 0 && errno == EEXIST && stat(series->name, &info) == 0) {
        if (S_ISREG(info.st_mode) && !series->options->overwrite)
            return media_fail(series->context, "%s exists; add --overwrite to replace it",
                              series->name);
        *fd = open(series->name, OPEN_FLAGS); /* which waits for a FIFO's reader */
    }
    if (*fd < 0)
        return media_interrupted(series->context) ? MEDIA_END : cannot_write(series);
    return MEDIA_OK;
}

static enum media_result use_file(struct file_series *series, int fd)
{
    bool is_standard = strcmp(series->options->path, "-") == 0;
    uint64_t log_time = series->writer.log_time;
    struct stat info;

    if (is_split(series)) {
        name_file(series, series->number, series->name);
        series->is_new = true;
    }
    series->is_open = true;
    series->writer = (struct recording_writer){
        .mcap = {.context = series->context,
                 .name = series->name,
                 .fd = fd,
                 .can_cut = !is_standard && fstat(fd, &info) == 0 && S_ISREG(info.st_mode),
                 .index = tmpfile(),
                 .compress = series->options->compress},
        .log_time = log_time,
    };
    if (!series->writer.mcap.index)
        return media_fail(series->context, "cannot make a file in /tmp for the index: %s",
                          strerror(errno));
    if (isatty(fd))
        return media_fail_usage(series->context, "%s is a terminal: redirect it, or name a file",
                                series->name);
    return MEDIA_OK;
}

static enum media_result open_first_file(struct file_series *series)
{
    enum media_result result = MEDIA_OK;
    int fd = STDOUT_FILENO;

    if (strcmp(series->options->path, "-") == 0)
        snprintf(series->name, sizeof series->name, "standard output");
    else if (!is_split(series))
        result = open_single(series, &fd);
    else if ((fd = create_next_number(series)) < 0)
        result = MEDIA_ERROR;
    return result ? result : use_file(series, fd);
}

static enum media_result close_file(struct file_series *series)
{
    struct mcap_writer *mcap = &series->writer.mcap;
    enum media_result result = recording_writer_close(&series->writer);

    series->is_open = false;
    series->frames += series->writer.frames;
    if (mcap->index)
        fclose(mcap->index);
    if (series->is_new && !mcap->size && !series->frames)
        unlink(series->name);
    /* A network file system may report a full disk only now. */
    if (close(mcap->fd) < 0 && errno != EINTR && !result)
        return cannot_write(series);
    return result;
}

/* The next file is made before this one ends, and stays even if it gets nothing. So however the
 * recorder is stopped, its last file is one that replays as cut. */
static enum media_result open_next_file(struct file_series *series)
{
    int fd = create_next_number(series);

    if (fd < 0)
        return MEDIA_ERROR;
    if (!close_file(series))
        return use_file(series, fd);
    close(fd);
    return MEDIA_ERROR;
}

/* Notes the open file, and removes the oldest unless something else has taken its name. */
static enum media_result keep_newest(struct file_series *series)
{
    struct buffer *files = &series->own_files;
    char name[PATH_MAX];
    struct stat info;

    if (fstat(series->writer.mcap.fd, &info) < 0)
        return cannot_write(series);

    struct own_file file = {series->number, info.st_ino};
    put_object(files, file);
    if (files->failed)
        return media_fail(series->context, "out of memory");
    if (files->size / sizeof file <= series->options->keep)
        return MEDIA_OK;
    memcpy(&file, files->data, sizeof file);
    files->size -= sizeof file;
    memmove(files->data, files->data + sizeof file, files->size);
    name_file(series, file.number, name);
    if (lstat(name, &info) == 0 && info.st_ino == file.inode && unlink(name) < 0)
        media_say(series->context, MEDIA_EVENT, "cannot remove %s: %s", name, strerror(errno));
    return MEDIA_OK;
}

enum media_result file_series_open(struct file_series *series)
{
    const struct series_options *options = series->options;

    if (!HAVE_ISAL)
        return media_fail(series->context, NO_CRC32);
    if (options->compress && !HAVE_ZSTD)
        return media_fail(series->context, "cannot compress: " NO_ZSTD);
    if (strlen(options->path) > PATH_MAX - sizeof "-18446744073709551615" EXTENSION)
        return media_fail(series->context, "the file's name is too long");
    if (is_split(series) && strcmp(options->path, "-") == 0)
        return media_fail_usage(series->context, "standard output cannot be split");
    if (options->keep && !is_split(series))
        return media_fail_usage(series->context, "--keep needs --split-size or --split-time");
    if (is_split(series))
        series->number = highest_number(series);
    return open_first_file(series);
}

/* Notices when the time of day has been set, or the machine has slept. */
static void follow_clock(struct file_series *series)
{
    struct timespec day;
    int64_t before, after;

    do {
        before = now_ns();
        clock_gettime(CLOCK_REALTIME, &day);
        after = now_ns();
    } while (after - before > CLOCK_STEP / 2);

    int64_t step = day.tv_sec * SECOND + day.tv_nsec - after - series->epoch_offset_ns;
    if (llabs(step) >= CLOCK_STEP) {
        series->epoch_offset_ns += step;
        series->writer.clock_step_ns += step;
    }
}

static bool needs_new_file(const struct file_series *series, const struct packet *packet)
{
    const struct series_options *options = series->options;
    const struct recording_writer *writer = &series->writer;
    uint64_t size = packet_slot_size(packet) + packet->metadata.size +
                    (uint64_t)OVERHEAD_PER_PART * packet_part_count(packet);

    if (packet->kind != PACKET_FRAME || writer->frames + writer->unwritten_frames == 0)
        return false;
    return (is_split(series) && writer->clock_step_ns) ||
           (options->split_ns && packet->time_ns - series->first_time_ns >= options->split_ns) ||
           (options->split_size && mcap_closed_size(&writer->mcap) + size > options->split_size);
}

static enum media_result begin_file(struct file_series *series, const struct packet *packet)
{
    const struct mcap_writer *mcap = &series->writer.mcap;

    series->first_time_ns = packet->time_ns;
    if (!series->is_new && mcap->can_cut && ftruncate(mcap->fd, 0) < 0)
        return cannot_write(series);
    media_say(series->context, MEDIA_EVENT, "writing to %s", series->name);
    return series->options->keep ? keep_newest(series) : MEDIA_OK;
}

enum media_result file_series_write(struct file_series *series, struct packet *packet)
{
    enum media_result result = MEDIA_OK;

    follow_clock(series);

    bool was_clock_set = series->writer.clock_step_ns;
    if (needs_new_file(series, packet))
        result = open_next_file(series);
    if (!result && !series->writer.mcap.size) {
        if (was_clock_set)
            series->writer.log_time = 0;
        series->writer.clock_step_ns = 0;
        result = begin_file(series, packet);
    }
    packet->time_ns += series->epoch_offset_ns;
    return result ? result : recording_write(&series->writer, packet);
}

enum media_result file_series_close(struct file_series *series, bool has_failed)
{
    series->writer.mcap.is_cut = has_failed;

    enum media_result result = series->is_open ? close_file(series) : MEDIA_OK;

    buffer_free(&series->own_files);
    return result;
}
