#include "base/name.h"

#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "base/utf8.h"

int gr_name_check(const char *what, const char *name, size_t longest)
{
    if (!name || !*name)
        return gr_fail(EINVAL, "the %s is empty", what);
    if (strnlen(name, longest + 1) > longest)
        return gr_fail(EINVAL, "the %s is longer than %zu bytes", what, longest);
    for (const char *next = name; *next; next += gr_utf8_printable_length(next))
        if (gr_utf8_printable_length(next) == 0)
            return gr_fail(EINVAL, "the %s '%s' has a control character, or is not UTF-8", what,
                           name);
    return 0;
}

/* FNV-1a. */
uint64_t gr_name_hash(const char *name)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);

    for (; *name; name++)
        hash = (hash ^ (unsigned char)*name) * UINT64_C(0x100000001b3);
    return hash ? hash : 1;
}
