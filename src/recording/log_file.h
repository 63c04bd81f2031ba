/* One recording, or one file of a bag, as messages in the order to play them. Its kind knows how
 * they are stored, and gives only those of packets and pictures. */
#ifndef RECORDING_LOG_FILE_H
#define RECORDING_LOG_FILE_H

#include "recording/ros_message.h"
#include "recording/topics.h"

/* A bag does not say where its key frames are, so its video is decoded from this much earlier. */
#define BAG_LEAD_IN (UINT64_C(10) * 1000000000)

/* How long after its frame a video packet may be stored, unless its stream is very slow. */
#define LONGEST_REORDERING (UINT64_C(3) * 1000000000)

/* Log times, both of which are included. */
struct time_span {
    uint64_t first, last;
};

/* A topic within one file. */
struct channel {
    struct message_format format;
    struct topic *topic;
    struct ring_shape ring; /* from its metadata, if gpuring wrote it */
    bool has_keys;          /* likewise */
    bool is_empty;          /* as far as the file says */
    uint64_t messages;      /* given so far */
};

/* It lasts until the file's next one, and its data are the caller's to change. */
struct message {
    struct channel *channel;
    uint64_t log_time;
    struct slice data;
    uint64_t publish_time; /* these two are MCAP's */
    uint32_t sequence;
};

/* Set the first seven fields, and zero the rest. The caller closes the descriptor. */
struct log_file {
    struct media_context *context;
    struct topics *topics;
    const char *name;
    int fd;
    uint64_t limit;               /* on a message or a chunk, packed or unpacked, in bytes */
    bool may_be_empty;            /* and is then a file that is cut */
    const struct time_span *span; /* unless NULL, a kind may leave out what this does not need */

    struct buffer channels;
    bool has_packets; /* so it is a recording, and all its images are needed */
    bool has_message;
    uint64_t first_time; /* of that message */
    struct buffer unpacked;

    /* The kind keeps these up to date. */
    const struct log_kind *kind;
    void *state;
    bool is_whole, is_cut; /* as in struct mcap_reader */
    double fraction;       /* of it that has been given */
    uint64_t bytes_read;
    uint64_t place; /* of the last message */
};

struct log_kind {
    size_t state_size;      /* which starts as zero */
    const char *place_unit; /* such as "byte" */
    enum media_result (*open)(struct log_file *file);
    enum media_result (*next)(struct log_file *file, struct message *message);
    void (*close)(struct log_file *file);
};

/* Close it whatever the result. */
enum media_result log_file_open(struct log_file *file, const struct log_kind *kind);
void log_file_close(struct log_file *file);

/* Gives MEDIA_END after the last whole message. */
enum media_result log_file_next(struct log_file *file, struct message *message);

/* Reports a problem with the last message, and gives MEDIA_ERROR. */
enum media_result log_file_fail(struct log_file *file, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

static inline size_t log_file_channel_count(const struct log_file *file)
{
    return file->channels.size / sizeof(struct channel);
}

static inline struct channel *log_file_channel(const struct log_file *file, size_t index)
{
    return (struct channel *)file->channels.data + index;
}

static inline bool log_file_wants(const struct log_file *file, const struct channel *channel)
{
    return file->has_packets || channel->topic->is_wanted;
}

/* For the kinds. The times of a bag's messages that its span needs. */
struct time_span log_file_needed_times(const struct log_file *file);

/* Adds a channel at the end, or leaves NULL for one that cannot be read. */
enum media_result log_file_add_channel(struct log_file *file, struct slice topic, const char *type,
                                       struct slice serialization, struct channel **channel);

#endif
