#include "protocol/features.h"

#include <errno.h>
#include <inttypes.h>

#include "base/error.h"
#include "protocol/membership.h"

uint64_t gr_attachment_id(uint64_t random)
{
    return (random >> GR_OWNER_SHIFT & ~UINT64_C(255)) | GR_FEATURES << 1;
}

int gr_features_check(const struct gr_control *control)
{
    /* Partner: gr_feature_require(). Either we see its bit, or its caller sees us. */
    uint64_t unknown = atomic_load(&control->header->required_features) >> GR_FEATURES;

    if (!unknown)
        return 0;
    return gr_fail(EPROTO,
                   "the ring uses features of a later gpuring release (0x%" PRIx64
                   "): upgrade this program's gpuring",
                   unknown << GR_FEATURES);
}

void gr_feature_require(const struct gr_control *control, enum gr_feature feature)
{
    /* Partners: gr_features_check(), and release 0.1.0's check of the version. */
    atomic_fetch_or(&control->header->required_features, gr_bit(feature));
    __atomic_store_n(&control->header->shape.version, GR_LAYOUT_VERSION_WITH_FEATURES,
                     __ATOMIC_SEQ_CST);
}
