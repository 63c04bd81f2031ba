/* An attachment's id: 48 random bits, and a byte that says what it means to the ring's life. The id
 * names its listener and its lock, so even a stopped process shows its kind. */
#ifndef GR_ATTACHMENT_ID_H
#define GR_ATTACHMENT_ID_H

#include <stdint.h>

#define GR_ID_BITS 56

enum gr_attachment_kind {
    GR_ATTACHED_TO_STAY = 0,
    GR_ATTACHED_TO_LINGER = 2,  /* a set's: it leaves when nobody else stays or produces */
    GR_ATTACHED_TO_OBSERVE = 4, /* it does not even keep the name */
};

static inline uint64_t gr_attachment_id(uint64_t random, enum gr_attachment_kind kind)
{
    return (random >> (64 - GR_ID_BITS) & ~UINT64_C(255)) | 256 | kind;
}

static inline enum gr_attachment_kind gr_attachment_kind(uint64_t id)
{
    uint8_t kind = (uint8_t)id;

    return kind == GR_ATTACHED_TO_LINGER || kind == GR_ATTACHED_TO_OBSERVE
               ? (enum gr_attachment_kind)kind
               : GR_ATTACHED_TO_STAY;
}

#endif
