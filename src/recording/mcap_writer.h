/* Writes an indexed MCAP file from front to back, so that it is readable wherever it is cut. The
 * index waits in a temporary file, and memory does not grow. */
#ifndef RECORDING_MCAP_WRITER_H
#define RECORDING_MCAP_WRITER_H

#include "media/context.h"
#include "recording/compression.h"

#include <stdio.h>

#define MCAP_WRITER_MAX_CHANNELS 8192

/* Set the first five fields, and zero the rest. The caller closes the file. */
struct mcap_writer {
    struct media_context *context;
    const char *name;
    int fd;
    bool can_cut; /* fd is at the start of an empty, regular file */
    bool compress;

    /* May be set later: it then compresses just the chunks whose messages are small. */
    bool compresses_small;

    FILE *index;
    uint64_t size;       /* of the records that are wholly written */
    uint64_t index_size; /* likewise */
    bool failed;
    bool is_cut; /* set it before closing, if messages are missing for a reason of the caller's */

    struct buffer schemas, channels; /* their records, for the summary */
    uint16_t schema_count, channel_count;
    uint64_t message_counts[MCAP_WRITER_MAX_CHANNELS + 1];
    uint64_t messages, start_time, end_time;
    uint32_t chunks;

    /* The open chunk: its bytes, the caller's large pieces that go between them, and its messages.
     */
    struct buffer copied, borrowed, entries;
    uint64_t chunk_size;

    struct buffer pieces, before, after; /* scratch */
    struct compressor compressor;

    bool is_retracing;
    uint64_t retraced_end; /* of the last chunk's indexes */
};

/* Call mcap_writer_close() whatever the result. */
enum media_result mcap_writer_open(struct mcap_writer *writer);

enum media_result mcap_write_header(struct mcap_writer *writer, const char *profile,
                                    const char *library);

/* Schemas and channels are numbered from 1, in the order of these calls. They lie outside chunks,
 * where a reader finds them quickly even without a summary. metadata alternates keys and values,
 * and ends at NULL. */
enum media_result mcap_write_schema(struct mcap_writer *writer, const char *name,
                                    const char *encoding, const char *text);
enum media_result mcap_write_channel(struct mcap_writer *writer, uint16_t schema, const char *topic,
                                     const char *encoding, const char *const *metadata);

struct mcap_stamp {
    uint16_t channel;
    uint32_t sequence;
    uint64_t log_time, publish_time; /* log_time must not go back */
};

/* Adds a message to the open chunk. Its pieces must last until mcap_commit(), unless small. */
#define MCAP_SMALL_PIECE 32768
void mcap_add_message(struct mcap_writer *writer, const struct mcap_stamp *stamp,
                      const struct slice *pieces, size_t count);

/* Ends a group of messages that must share a chunk, and writes the chunk if it is large enough. */
enum media_result mcap_commit(struct mcap_writer *writer);

/* Writes the open chunk. After a failure, a file that can be cut ends at its last whole record. */
enum media_result mcap_flush(struct mcap_writer *writer);

/* No less than the file's size if it were closed now. */
uint64_t mcap_closed_size(const struct mcap_writer *writer);

/* To take over a file that another such writer left, set is_retracing and clear can_cut, set size
 * to the end of its header, and tell of each later record in turn. Nothing is written meanwhile. A
 * message's size is that of its content, and compress is as the chunk has it. */
enum media_result mcap_retrace_definition(struct mcap_writer *writer, uint8_t opcode,
                                          struct slice content);
void mcap_retrace_message(struct mcap_writer *writer, const struct mcap_stamp *stamp,
                          uint64_t size);
enum media_result mcap_retrace_chunk(struct mcap_writer *writer, uint64_t stored_size);

/* Cuts off all that was not retraced, and makes a last chunk's indexes whole. */
enum media_result mcap_take_over(struct mcap_writer *writer);

/* Writes the summary, or as much of an end as there is room for, and frees the memory. */
enum media_result mcap_writer_close(struct mcap_writer *writer);

#endif
