/* The key that the two ends share, as both commands take it. */
#ifndef BRIDGE_KEY_H
#define BRIDGE_KEY_H

#include "media/context.h"
#include "toolkit/args.h"

extern const struct flag key_flags[];

/* Reads the key, or makes it on first use, and gives it to TLS. */
enum status key_load(struct media_context *context);
const char *key_path(void);

#endif
