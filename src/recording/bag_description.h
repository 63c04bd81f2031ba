/* A bag's metadata.yaml, which alone tells whether all its files are there. */
#ifndef RECORDING_BAG_DESCRIPTION_H
#define RECORDING_BAG_DESCRIPTION_H

#include "carry/bytes.h"
#include "media/context.h"

/* Adds the names of the bag's files, without their folders and each with its zero byte. It adds
 * none if there is no such file, or after saying why that cannot be read. */
void bag_description_read(struct media_context *context, const char *path, struct buffer *names);

#endif
