/* The files of one recording: a single one, or numbered ones of which only the newest may be kept.
 */
#ifndef RECORDING_FILE_SERIES_H
#define RECORDING_FILE_SERIES_H

#include "media/output_file.h"
#include "recording/numbered_files.h"
#include "recording/recording_writer.h"

/* Zero is "not given". */
struct series_options {
    const char *path; /* "-" is standard output */
    bool overwrite, compress;
    uint64_t split_size;
    int64_t split_ns;
    uint64_t keep;
};

/* Set the first two fields, and zero the rest. */
struct file_series {
    struct media_context *context;
    const struct series_options *options;
    uint64_t frames; /* in the files that are closed */
    uint64_t files;  /* that have been begun */

    struct recording_writer writer;
    struct output_file file;
    bool is_open, is_begun;
    struct numbered_files numbered;
    struct file_sync *last_sync; /* of the file before, which may still be under way */
    int64_t first_time_ns;       /* of the open file, on CLOCK_MONOTONIC */
    int64_t epoch_offset_ns;     /* from that clock to the time of day */
};

/* Call file_series_close() whatever the result. */
enum media_result file_series_open(struct file_series *series);

/* Begins a new file if a frame of that size, at that time, calls for one. Video needs this before
 * each group of packets that belong in one file. */
enum media_result file_series_prepare(struct file_series *series, int64_t time_ns, uint64_t size);

/* Makes what is written next lie no earlier in the file's time than this, however old it is. */
void file_series_pass_time(struct file_series *series, int64_t time_ns);

/* As recording_write(). The packet's time is on CLOCK_MONOTONIC, and becomes the time of day. An
 * existing file is left alone until the first of these. ring is NULL if it has been left. */
enum media_result file_series_write(struct file_series *series, struct packet *packet,
                                    struct gpuring *ring);

/* As recording_flush(). */
enum media_result file_series_flush(struct file_series *series);

/* Removes a first file that got nothing. If the recorder has failed, the file says that it is cut.
 */
enum media_result file_series_close(struct file_series *series, bool has_failed);

#endif
