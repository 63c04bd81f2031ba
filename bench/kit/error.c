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
    return result ? kit_fail(EIO, "%s: %s", call, cu_name_of(&kit->cu, result).text) : 0;
}
