/* The flags that say what kind of ring to make, and the making or joining of one. */
#ifndef TOOLKIT_RING_OPTIONS_H
#define TOOLKIT_RING_OPTIONS_H

#include "media/ring_attach.h"
#include "toolkit/args.h"

extern struct ring_options given_ring_options;
extern const struct flag ring_option_flags[]; /* fill given_ring_options */

/* Joins the ring of this name, or creates it with room for frames of a size. */
enum status ring_options_attach(const struct ring_options *given, const char *name,
                                uint64_t frame_size, struct gpuring **ring);

#endif
