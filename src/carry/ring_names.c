#include "carry/ring_names.h"

#include "carry/packet.h"

#include <fnmatch.h>
#include <string.h>

/* As for a set. */
bool ring_name_is_pattern(const char *name)
{
    return strpbrk(name, "*?[") != NULL;
}

enum media_result ring_names_check(struct media_context *context, char *const *names)
{
    for (; *names; names++) {
        if (strlen(*names) >= RING_NAME_ROOM || strchr(*names, '/'))
            return media_fail(context, "a ring's name has up to %d bytes and no slash, unlike '%s'",
                              GPURING_MAX_NAME, *names);
    }
    return MEDIA_OK;
}

bool ring_name_matches(const char *name, const char *ring)
{
    return strcmp(name, ring) == 0 ||
           (ring_name_is_pattern(name) && fnmatch(name, ring, FNM_PERIOD) == 0);
}
