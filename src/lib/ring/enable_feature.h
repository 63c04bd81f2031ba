/* Turning on a feature that not every release knows. */
#ifndef GR_ENABLE_FEATURE_H
#define GR_ENABLE_FEATURE_H

#include "protocol/features.h"
#include "ring/ring.h"

/* Gives -EPROTO, naming the member, while one that lacks the feature is attached. Once it has
 * succeeded, such a member can no longer attach. */
int gr_ring_enable_feature(struct gpuring *ring, enum gr_feature feature);

#endif
