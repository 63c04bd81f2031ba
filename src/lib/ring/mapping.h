/* Mapping an attachment's slots, and starting CUDA if they need it. */
#ifndef GR_MAPPING_H
#define GR_MAPPING_H

#include "ring/attachment.h"

/* Makes the read-only mapping and registers the fences, unless that is done. */
int gr_mapping_start(struct gpuring *ring);

/* Makes the writable mapping too, unless that is done. */
int gr_mapping_add_writable(struct gpuring *ring);

/* Undoes both, or as much as was done. It blocks while a stream waits on a fence. */
void gr_mapping_end(struct gpuring *ring);

#endif
