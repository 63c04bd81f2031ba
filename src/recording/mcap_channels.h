/* What the ids of an MCAP file's schemas and channels stand for. */
#ifndef RECORDING_MCAP_CHANNELS_H
#define RECORDING_MCAP_CHANNELS_H

#include "recording/log_file.h"
#include "recording/mcap_reader.h"

/* Set the first two fields, and zero the rest. */
struct mcap_channels {
    struct log_file *file; /* which keeps the channels that are of use */
    struct mcap_reader *reader;

    struct buffer schema_names;       /* each ends with a zero */
    uint32_t schemas[UINT16_MAX + 1]; /* where each one's name starts, counted from 1 */
    uint16_t places[UINT16_MAX + 1];
};

/* Takes a Schema or a Channel record. The first definition of an id holds. */
enum media_result mcap_define(struct mcap_channels *channels, const struct mcap_record *record);
void mcap_channels_free(struct mcap_channels *channels);

/* Gives false if the id is not defined, and leaves NULL for a channel that is not wanted. */
bool mcap_find_channel(const struct mcap_channels *channels, uint16_t id, struct channel **channel);

/* Takes any record of the data. Leaves a channel of NULL unless it is a message that is wanted. */
enum media_result mcap_take_record(struct mcap_channels *channels, const struct mcap_record *record,
                                   struct message *message);

#endif
