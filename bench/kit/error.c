/* Each thread's last failure, as text. */
#include "kit/internal.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

static _Thread_local char message[256];

const char *kit_error(void)
{
    return message;
}

void kit_explain(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
}

int kit_result(struct kit *kit, const char *call, int result)
{
    const char *name = NULL;

    if (!result)
        return 0;
    if (kit->cuGetErrorName(result, &name) || !name)
        return kit_fail(EIO, "%s: CUDA error %d", call, result);
    return kit_fail(EIO, "%s: %s", call, name);
}
