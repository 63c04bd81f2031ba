/* A request's cuts: a row for each box of each frame. */
#ifndef GR_CUTS_H
#define GR_CUTS_H

#include "batch/kernel_boxes.h"

/* Checks the cuts of count frames, and gives how many boxes they have. */
int gr_cuts_count(const struct gpuring_converter_options *options,
                  const struct gpuring_convert_request *request, uint32_t count);

/* One frame's, with the defaults filled in. */
struct gr_boxes gr_cuts_boxes(const struct gpuring_cuts *cuts);

#endif
