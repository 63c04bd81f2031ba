/* Features that every attachment must know before a ring may use them. A ring starts with none, and
 * so is shared with every release.
 *
 * Features are numbered in the order of their release, so a count says which ones a library knows.
 * That count is part of each attachment's id, where it can be read even from a stopped process. */
#ifndef GR_FEATURES_H
#define GR_FEATURES_H

#include "protocol/layout.h"

enum gr_feature {
    GR_FEATURE_DURABLE_GROUPS, /* producers wait for a group that has no member */
    GR_FEATURE_CRASH_COUNT,    /* survivors count each producer that crashes */
    GR_FEATURE_GPU_ON_HOST,    /* survivors wait out the GPU work of a host ring's dead member */
    GR_FEATURES,
};

/* A new attachment's id: 48 random bits, 7 that count its features, and a clear bit. */
uint64_t gr_attachment_id(uint64_t random);

/* Release 0.1.0's ids are random and odd. */
static inline bool gr_is_first_release(uint64_t attachment)
{
    return attachment & 1;
}

static inline bool gr_knows_feature(uint64_t attachment, enum gr_feature feature)
{
    return !gr_is_first_release(attachment) && (attachment >> 1 & 127) > feature;
}

/* Gives -EPROTO if the ring requires a feature that this library lacks. Call it once the attachment
 * can be seen, by its listener or its lock. */
int gr_features_check(const struct gr_control *control);

/* Shuts out newcomers that lack a feature, for good. The caller then looks at those already here.
 */
void gr_feature_require(const struct gr_control *control, enum gr_feature feature);

#endif
