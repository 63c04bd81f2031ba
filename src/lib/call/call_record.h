/* What a client and a server agree on: the names of rings and parts, and each call's record. */
#ifndef GR_CALL_RECORD_H
#define GR_CALL_RECORD_H

#include <stdatomic.h>
#include <stdbool.h>

#include "gpuring_call.h"

/* The first dot keeps patterns such as "*" away from the requests. */
#define GR_CALL_RING_PREFIX ".call."
#define GR_CALL_ID_DIGITS 16
#define GR_REPLY_PREFIX "reply."

/* The end of each slot's metadata, which the caller is not shown. */
#define GR_CALL_RECORD_SIZE 1024

struct gr_call_record {
    uint32_t magic;
    uint32_t request_parts; /* at least 1 */
    uint64_t number;
    _Atomic uint64_t abandoned; /* the number, so that a late store spares the slot's next call */
    uint8_t has_failed, is_bytes;
    char message[GPURING_ERROR_SIZE];
};

_Static_assert(sizeof(struct gr_call_record) <= GR_CALL_RECORD_SIZE, "a record fits its place");
_Static_assert(sizeof GR_REPLY_PREFIX + GPURING_MAX_REPLY_PART_NAME ==
                   sizeof((struct gpuring_part *)0)->name,
               "a reply's names fit behind their prefix");

int gr_call_check_name(const char *name);

/* Takes the record off the metadata of a frame that was just reserved or acquired. Gives false if
 * it has no room for one. */
bool gr_call_record_hide(struct gpuring_frame *frame);

/* Fills in the hidden record of a request that is about to be sent. */
struct gr_call_record *gr_call_record_start(struct gpuring_frame *request, uint64_t number);

/* The hidden record of a held frame, or NULL if it is no call's. */
struct gr_call_record *gr_call_record_of(const struct gpuring_frame *frame);

#endif
