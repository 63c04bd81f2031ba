/* The packets for a clip, from recordings. */
#ifndef RECORDING_CLIP_SOURCE_H
#define RECORDING_CLIP_SOURCE_H

#include "media/clip.h"

/* Gives a clip the ring's packets from the key frame before it, and reads only the chunks that have
 * those. The request has a time, and the paths end at NULL. It fails if there are no packets. */
enum media_result clip_source_fill(struct media_context *context, struct clip *clip,
                                   const struct clip_request *request, const char *ring,
                                   char *const *paths);

#endif
