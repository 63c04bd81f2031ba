/* rosbag2's SQLite files, which have a table of topics, and one of messages with an index of times.
 */
#include "media/text.h"
#include "recording/log_kinds.h"
#include "recording/sqlite_fd.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>

#define STEPS_BETWEEN_LOOKS 10000 /* at the context's interrupt */

/* The data are left out, since a file that lacks the index is sorted. */
#define MESSAGES "SELECT rowid, topic_id, timestamp FROM messages %s ORDER BY timestamp, rowid"
#define WITHIN "WHERE timestamp BETWEEN %" PRIu64 " AND %" PRIu64
#define TOPICS "SELECT id, name, type, serialization_format FROM topics ORDER BY id"

struct sqlite_log {
    sqlite3 *database;
    sqlite3_stmt *messages;
    struct buffer ids; /* of the file's channels, in ascending order */
    struct buffer data;
    uint64_t rows;
    double row_total;
};

static enum media_result fail(struct log_file *file)
{
    struct sqlite_log *log = file->state;

    if (media_interrupted(file->context))
        return MEDIA_END;
    return media_fail(file->context, "cannot read %s as a ROS 2 bag: %s", file->name,
                      sqlite3_errmsg(log->database));
}

static int is_interrupted(void *context)
{
    return media_interrupted(context);
}

static bool has_beside(const char *path, const char *ending)
{
    char beside[PATH_MAX + sizeof "-wal"];
    struct stat info;

    snprintf(beside, sizeof beside, "%s%s", path, ending);
    return stat(beside, &info) == 0 && info.st_size;
}

/* A recorder that was killed may have left its last messages in a write-ahead log. If the log's
 * index is gone, nobody is writing, and one is made in memory, since the folder may be read-only.
 */
static int open_database(struct log_file *file, sqlite3 **database)
{
    char path[PATH_MAX];

    if (!realpath(file->name, path) || !has_beside(path, "-wal"))
        return sqlite_open_fd(file->fd, database);
    if (has_beside(path, "-shm"))
        return sqlite3_open_v2(path, database, SQLITE_OPEN_READONLY, NULL);

    int result = sqlite3_open_v2(path, database, SQLITE_OPEN_READONLY, "unix-none");
    if (result)
        return result;
    sqlite3_db_config(*database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    return sqlite3_exec(*database, "PRAGMA locking_mode = EXCLUSIVE", NULL, NULL, NULL);
}

static const char *column_text(sqlite3_stmt *row, int column)
{
    const char *text = (const char *)sqlite3_column_text(row, column);

    return text ? text : "";
}

static enum media_result read_topics(struct log_file *file, struct sqlite_log *log)
{
    enum media_result result = MEDIA_OK;
    sqlite3_stmt *row;
    int step = sqlite3_prepare_v2(log->database, TOPICS, -1, &row, NULL);

    while (row && !result && (step = sqlite3_step(row)) == SQLITE_ROW) {
        int64_t id = sqlite3_column_int64(row, 0);
        struct channel *channel;

        result = log_file_add_channel(file, slice_of(column_text(row, 1)), column_text(row, 2),
                                      slice_of(column_text(row, 3)), &channel);
        if (channel)
            put_object(&log->ids, id);
    }
    if (!result && step != SQLITE_DONE)
        result = fail(file);
    sqlite3_finalize(row);
    return log->ids.failed ? media_fail(file->context, "out of memory") : result;
}

static double count_rows(sqlite3 *database)
{
    sqlite3_stmt *row;

    sqlite3_prepare_v2(database, "SELECT max(rowid) FROM messages", -1, &row, NULL);

    double count = row && sqlite3_step(row) == SQLITE_ROW ? sqlite3_column_double(row, 0) : 0;
    sqlite3_finalize(row);
    return count;
}

static enum media_result open_sqlite(struct log_file *file)
{
    struct sqlite_log *log = file->state;

    if (open_database(file, &log->database))
        return fail(file);
    /* A view could run for ever. */
    sqlite3_db_config(log->database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(log->database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    /* A file that is cut short is then read as far as it goes. */
    sqlite3_db_config(log->database, SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, NULL);
    sqlite3_progress_handler(log->database, STEPS_BETWEEN_LOOKS, is_interrupted, file->context);
    file->is_whole = true;
    log->row_total = count_rows(log->database);

    enum media_result result = read_topics(file, log);
    struct time_span times = log_file_needed_times(file);
    struct text within = text_format(WITHIN, times.first, times.last);
    char query[sizeof MESSAGES + sizeof within];

    snprintf(query, sizeof query, MESSAGES, file->span ? within.chars : "");
    if (!result && sqlite3_prepare_v2(log->database, query, -1, &log->messages, NULL))
        return fail(file);
    return result;
}

static void close_sqlite(struct log_file *file)
{
    struct sqlite_log *log = file->state;

    sqlite3_finalize(log->messages);
    sqlite3_close(log->database);
    buffer_free(&log->ids);
    buffer_free(&log->data);
}

static int by_id(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* Gives NULL for one that is not wanted. */
static struct channel *find_channel(const struct log_file *file, int64_t id)
{
    const int64_t *ids = (const int64_t *)((struct sqlite_log *)file->state)->ids.data;
    const int64_t *found =
        ids ? bsearch(&id, ids, log_file_channel_count(file), sizeof id, by_id) : NULL;
    struct channel *channel = found ? log_file_channel(file, (size_t)(found - ids)) : NULL;

    return channel && log_file_wants(file, channel) ? channel : NULL;
}

static enum media_result read_data(struct log_file *file, struct sqlite_log *log, int64_t row)
{
    enum media_result result = MEDIA_OK;
    sqlite3_blob *blob;

    if (sqlite3_blob_open(log->database, "main", "messages", "data", row, false, &blob))
        return fail(file);

    int size = sqlite3_blob_bytes(blob);
    log->data.size = 0;
    if ((uint64_t)size > file->limit)
        result = log_file_fail(file, "a message of %d bytes is beyond the limit of %" PRIu64, size,
                               file->limit);
    else if (!buffer_extend(&log->data, (size_t)size))
        result = log_file_fail(file, "out of memory");
    else if (sqlite3_blob_read(blob, log->data.data, size, 0))
        result = fail(file);
    sqlite3_blob_close(blob);
    file->bytes_read += log->data.size;
    return result;
}

static enum media_result next_sqlite(struct log_file *file, struct message *message)
{
    struct sqlite_log *log = file->state;

    for (message->channel = NULL; !message->channel; log->rows++) {
        int step = log->messages ? sqlite3_step(log->messages) : SQLITE_DONE;

        if (step == SQLITE_DONE) {
            sqlite3_finalize(log->messages); /* or another step would begin again */
            log->messages = NULL;
            return MEDIA_END;
        }
        if (step != SQLITE_ROW || media_interrupted(file->context))
            return fail(file);
        message->channel = find_channel(file, sqlite3_column_int64(log->messages, 1));
    }

    int64_t row = sqlite3_column_int64(log->messages, 0);
    int64_t time = sqlite3_column_int64(log->messages, 2);
    file->place = (uint64_t)row;
    file->fraction = MIN((double)log->rows / MAX(log->row_total, 1), 1);

    enum media_result result = read_data(file, log, row);
    message->log_time = time > 0 ? (uint64_t)time : 0;
    message->data = buffer_slice(&log->data);
    return result;
}

const struct log_kind sqlite_log = {
    .state_size = sizeof(struct sqlite_log),
    .place_unit = "message",
    .open = open_sqlite,
    .next = next_sqlite,
    .close = close_sqlite,
};
