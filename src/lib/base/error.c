#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "base/utf8.h"
#include "gpuring.h"

static _Thread_local char buffer[GPURING_ERROR_SIZE];
static _Thread_local const char *message = "no error";

const char *gpuring_error(void)
{
    return message;
}

int gr_fail_quickly(int error, const char *literal)
{
    message = literal;
    return -error;
}

/* errno survives, since callers read it on both sides of this. */
void gr_explain(const char *format, ...)
{
    char text[GPURING_ERROR_SIZE];
    int saved = errno;
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    gr_utf8_make_printable(text);
    message = memcpy(buffer, text, sizeof text);
    errno = saved;
}

void gr_error_save(struct gr_message_copy *copy)
{
    (void)snprintf(copy->text, sizeof copy->text, "%s", message);
}

void gr_error_restore(const struct gr_message_copy *copy)
{
    message = memcpy(buffer, copy->text, strlen(copy->text) + 1);
}

static const char *errno_text(int error, char *text, size_t size)
{
#ifdef __GLIBC__
    return strerror_r(error, text, size);
#else
    return strerror_r(error, text, size) ? "unknown error" : text;
#endif
}

void gr_explain_errno(int error, const char *format, ...)
{
    char what[GPURING_ERROR_SIZE], text[128];
    struct rlimit limit;
    int saved = errno;
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    if ((error == EMFILE || error == ETOOMANYREFS) && getrlimit(RLIMIT_NOFILE, &limit) == 0)
        gr_explain("%s: the limit of %llu open files is reached: raise RLIMIT_NOFILE (ulimit -n)",
                   what, (unsigned long long)limit.rlim_cur);
    else
        gr_explain("%s: %s", what, errno_text(error, text, sizeof text));
    errno = saved;
}
