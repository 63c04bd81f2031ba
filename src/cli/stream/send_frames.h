/* Runs one feed, with its messages on the console, until it ends or Ctrl-C. */
#ifndef CLI_SEND_FRAMES_H
#define CLI_SEND_FRAMES_H

#include "media/feed.h"
#include "toolkit/ring_options.h"
#include "toolkit/stats.h"

/* Frames before a failure are delivered, and readers then see the stream end as failed. */
enum status send_frames(struct feed_options options, struct stats *stats);

#endif
