#include "recording/file_series.h"

#include "media/clock.h"
#include "recording/crc32.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

/* More than the fields, topics and index entries that a frame adds to a file. */
#define OVERHEAD_PER_PART 2048

#define CLOCK_STEP (10 * MILLISECOND) /* the least that is taken for a setting of the clock */

static bool is_split(const struct file_series *series)
{
    return series->options->split_size || series->options->split_ns;
}

static enum media_result open_numbered(struct file_series *series, struct output_file *file)
{
    char name[PATH_MAX];

    numbered_files_next(&series->numbered, name);
    return output_file_open(file, series->context, name, EXISTING_REFUSE);
}

static enum media_result open_writer(struct file_series *series)
{
    const struct output_file *file = &series->file;
    uint64_t log_time = series->writer.log_time;

    /* Only a pipe that takes nothing at all for a second is given up after an interrupt. */
    if (!file->is_standard)
        fcntl(file->fd, F_SETFL, 0);
    series->writer = (struct recording_writer){
        .mcap = {.context = series->context,
                 .name = file->name,
                 .fd = file->fd,
                 .can_cut = file->can_cut,
                 .compress = series->options->compress},
        .number = series->numbered.number,
        .log_time = log_time,
    };
    return mcap_writer_open(&series->writer.mcap);
}

static enum media_result end_last_sync(struct file_series *series)
{
    int error = file_sync_end(series->last_sync);

    series->last_sync = NULL;
    if (!error)
        return MEDIA_OK;
    return media_fail(series->context, "cannot write to the file before %s: %s", series->file.name,
                      strerror(error));
}

/* While frames are coming, the file's last sync goes on beside the writing of the next. */
static enum media_result close_file(struct file_series *series, bool is_last)
{
    struct output_file *file = &series->file;
    enum media_result result = recording_writer_close(&series->writer);

    series->is_open = false;
    series->frames += series->writer.frames;
    if (end_last_sync(series))
        result = MEDIA_ERROR;
    if (!is_last && file->sync) {
        file_sync_stop(file->sync);
        series->last_sync = file->sync;
        file->sync = NULL;
    }
    return output_file_close(file, true) ? MEDIA_ERROR : result;
}

/* The next file is made before this one ends, and stays even if it gets nothing. So however the
 * recorder is stopped, its last file is one that replays as cut. */
static enum media_result open_next_file(struct file_series *series)
{
    struct output_file next;
    enum media_result result = open_numbered(series, &next);

    next.is_new = false;
    if (!result)
        result = close_file(series, false);
    if (result) {
        output_file_close(&next, false);
        return result;
    }
    series->file = next;
    series->is_open = true;
    series->is_begun = false;
    return open_writer(series);
}

enum media_result file_series_open(struct file_series *series)
{
    const struct series_options *options = series->options;
    enum media_result result;

    if (!HAVE_ISAL)
        return media_fail(series->context, NO_CRC32);
    if (options->compress && !HAVE_ZSTD)
        return media_fail(series->context, "cannot compress: " NO_ZSTD);
    if (is_split(series) && strcmp(options->path, "-") == 0)
        return media_fail_usage(series->context, "standard output cannot be split");
    if (options->keep && !is_split(series))
        return media_fail_usage(series->context, "--keep needs --split-size or --split-time");

    series->numbered = (struct numbered_files){.context = series->context, .path = options->path};
    if (is_split(series) && numbered_files_open(&series->numbered))
        return MEDIA_ERROR;
    series->is_open = true;
    if (is_split(series))
        result = open_numbered(series, &series->file);
    else
        result = output_file_open(&series->file, series->context, options->path,
                                  options->overwrite ? EXISTING_OVERWRITE : EXISTING_REFUSE);
    return result ? result : open_writer(series);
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

/* A file begins with the video that its first frames need, which must not be what fills it. */
static bool needs_new_file(const struct file_series *series, int64_t time_ns, uint64_t size)
{
    const struct series_options *options = series->options;
    const struct recording_writer *writer = &series->writer;
    uint64_t closed_size = mcap_closed_size(&writer->mcap);

    if (!size || writer->frames + writer->unwritten_frames == 0)
        return false;
    return (is_split(series) && writer->clock_step_ns) ||
           (options->split_ns && time_ns - series->first_time_ns >= options->split_ns) ||
           (options->split_size && closed_size + size > options->split_size &&
            (writer->lead_in_size < options->split_size / 2 ||
             closed_size > 2 * writer->lead_in_size));
}

static enum media_result begin_file(struct file_series *series, int64_t time_ns)
{
    series->first_time_ns = time_ns;
    series->is_begun = true;
    series->files++;
    if (output_file_start(&series->file))
        return MEDIA_ERROR;
    media_say(series->context, MEDIA_EVENT, "writing to %s", series->file.name);
    return numbered_files_add(&series->numbered, series->file.fd, series->options->keep);
}

/* With a size of 0, it begins only the first file. */
enum media_result file_series_prepare(struct file_series *series, int64_t time_ns, uint64_t size)
{
    enum media_result result = MEDIA_OK;

    follow_clock(series);

    bool was_clock_set = series->writer.clock_step_ns;
    if (needs_new_file(series, time_ns, size ? size + OVERHEAD_PER_PART : 0))
        result = open_next_file(series);
    if (result || series->is_begun)
        return result;
    if (was_clock_set)
        series->writer.log_time = 0;
    series->writer.clock_step_ns = 0;
    return begin_file(series, time_ns);
}

void file_series_pass_time(struct file_series *series, int64_t time_ns)
{
    struct recording_writer *writer = &series->writer;
    int64_t log_time = time_ns + series->epoch_offset_ns - writer->clock_step_ns;

    if (log_time > (int64_t)writer->log_time)
        writer->log_time = (uint64_t)log_time;
}

enum media_result file_series_write(struct file_series *series, struct packet *packet,
                                    struct gpuring *ring)
{
    uint32_t parts = packet->kind == PACKET_FRAME ? packet_part_count(packet) : 0;
    uint64_t size = parts ? 1 + packet_slot_size(packet) + packet->metadata.size +
                                (uint64_t)OVERHEAD_PER_PART * (parts - 1)
                          : 0;
    enum media_result result = file_series_prepare(series, packet->time_ns, size);

    packet->time_ns += series->epoch_offset_ns;
    if (ring)
        output_file_note_ring(&series->file, ring);
    if (!result)
        result = recording_write(&series->writer, packet);
    return result ? result : output_file_note_write(&series->file);
}

enum media_result file_series_flush(struct file_series *series)
{
    enum media_result result = recording_flush(&series->writer);

    return result ? result : output_file_note_write(&series->file);
}

enum media_result file_series_close(struct file_series *series, bool has_failed)
{
    series->writer.mcap.is_cut = has_failed;

    enum media_result result = series->is_open ? close_file(series, true) : end_last_sync(series);

    numbered_files_close(&series->numbered);
    return result;
}
