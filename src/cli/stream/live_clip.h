/* Feeds a clip from the packets that are kept for a name, across restarts of the camera's process.
 */
#ifndef CLI_LIVE_CLIP_H
#define CLI_LIVE_CLIP_H

#include "media/clip.h"
#include "toolkit/status.h"

/* Returns once the clip has enough, Ctrl-C comes, or its end is past and no packet has come for
 * patience_ns. Gives STATUS_OK for all three. */
enum status live_clip_fill(struct clip *clip, const struct clip_request *request,
                           struct output *output, const char *name, int64_t patience_ns);

#endif
