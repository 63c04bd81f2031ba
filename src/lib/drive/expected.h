/* Whether a frame is what a graph takes its input for. */
#ifndef GR_EXPECTED_H
#define GR_EXPECTED_H

#include <stdbool.h>

#include "gpuring.h"

/* Gives 0, or -EINVAL with a message. Both descriptions are valid. An image that is read in place
 * must also have the expected padding, and plain bytes its size. For a copy, the caller compares
 * the sizes. */
int gr_check_expected(const struct gpuring_frame *frame, const struct gpuring_desc *expected,
                      bool in_place);

#endif
