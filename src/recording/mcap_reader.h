/* Reads the records of any MCAP file in the order that they are stored, one chunk in memory at a
 * time. It trusts no length, and needs neither an index nor an end. */
#ifndef RECORDING_MCAP_READER_H
#define RECORDING_MCAP_READER_H

#include "carry/bytes.h"
#include "media/context.h"

/* Set the first five fields, and zero the rest. The caller closes the file. */
struct mcap_reader {
    struct media_context *context;
    const char *name;
    int fd;
    uint64_t limit;    /* on a record or an unpacked chunk, in bytes */
    bool may_be_empty; /* and is then a file that is cut */

    uint64_t size;
    bool is_whole;          /* it has a footer, so a record that overruns it is damaged, not cut */
    bool is_cut;            /* it has no footer, or its writer said so after the last message */
    uint64_t summary_start; /* or 0, also if the summary is damaged */
    bool has_damaged_summary;
    bool has_count;           /* the outline has met the Statistics record */
    uint64_t count, messages; /* of messages: as that record says, and as given so far */
    bool outlines_indexes;    /* the outline also gives each Message Index, up to its channel */
    uint8_t last_opcode;      /* outside chunks */
    uint64_t position, record_start;
    uint64_t unpacked; /* bytes read so far, after decompression */

    struct buffer stored, plain;
    struct cursor chunk; /* what is left of it */
    bool is_compressed;  /* so it lies in plain, and not in stored */
};

/* Its content is the caller's to change, and lasts until the next call. */
struct mcap_record {
    uint8_t opcode;
    struct slice content;
};

enum media_result mcap_reader_open(struct mcap_reader *reader);
void mcap_reader_close(struct mcap_reader *reader);

/* Gives the next Schema, Channel or Message, or MEDIA_END after the last whole one. Damage
 * that only the summary shows is reported in place of that end. */
enum media_result mcap_next(struct mcap_reader *reader, struct mcap_record *record);

/* Likewise, but it also ends before a record that lies outside chunks, from an offset on. */
enum media_result mcap_next_before(struct mcap_reader *reader, uint64_t end,
                                   struct mcap_record *record);

/* A quick look at the whole file: through its summary after mcap_begin_outline(), if it has one,
 * and at every record after mcap_rewind(). It gives the Schema and Channel records that lie outside
 * chunks, the first fields of each Chunk and Message, and the Chunk Index and Statistics. */
void mcap_begin_outline(struct mcap_reader *reader);
enum media_result mcap_next_in_outline(struct mcap_reader *reader, struct mcap_record *record);

void mcap_rewind(struct mcap_reader *reader);

/* Moves to the start of a record, after which the summary's count of messages is not checked. */
void mcap_seek(struct mcap_reader *reader, uint64_t position);

/* The bytes lie within the file, and are left in reader->stored. */
enum media_result mcap_read_at(struct mcap_reader *reader, uint64_t offset, uint64_t size);

struct mcap_message {
    uint16_t channel;
    uint32_t sequence;
    uint64_t log_time, publish_time;
    struct slice data;
};

bool mcap_parse_message(struct slice content, struct mcap_message *message);

/* Reports a problem with the last record, and gives MEDIA_ERROR. */
enum media_result mcap_fail(struct mcap_reader *reader, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
