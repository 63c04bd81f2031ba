#include "base/struct_size.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>

#include "base/error.h"

#define LARGEST_STRUCT 4096

static int size_of(const void *theirs)
{
    uint32_t size;

    if (!theirs)
        return gr_fail(EINVAL, "a struct to fill in is NULL");
    memcpy(&size, theirs, sizeof size);
    if (size < 2 * sizeof size || size > LARGEST_STRUCT || size % sizeof size)
        return gr_fail(EINVAL, "struct_size is %u: set it to the sizeof the struct", size);
    return (int)size;
}

int gr_struct_size_read(void *ours, size_t size, const void *theirs)
{
    memset(ours, 0, size);
    if (!theirs)
        return 0;
    int their_size = size_of(theirs);
    if (their_size < 0)
        return their_size;
    for (size_t i = size; i < (size_t)their_size; i++)
        if (((const char *)theirs)[i])
            return gr_fail(E2BIG, "an option is newer than this library: upgrade libgpuring");
    memcpy(ours, theirs, size < (size_t)their_size ? size : (size_t)their_size);
    return 0;
}

int gr_struct_size_write(void *theirs, const void *ours, size_t size)
{
    const size_t skip = sizeof(uint32_t);
    int their_size = size_of(theirs);

    if (their_size < 0)
        return their_size;
    size = size < (size_t)their_size ? size : (size_t)their_size;
    memcpy((char *)theirs + skip, (const char *)ours + skip, size - skip);
    memset((char *)theirs + size, 0, their_size - size);
    return 0;
}
