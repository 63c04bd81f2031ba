#ifndef TOOLKIT_STATUS_H
#define TOOLKIT_STATUS_H

/* How a step ended. Whoever returns a failure has already reported it. */
enum status {
    STATUS_OK = 0,
    STATUS_ERROR = 1,
    STATUS_USAGE = 2,
    STATUS_TIMEOUT = 3,
    STATUS_CRASHED = 4,
    /* Nothing is wrong and nothing is left to do: the end of a stream, a closed pipe, Ctrl-C. */
    STATUS_END,
};

static inline int exit_code(enum status status)
{
    return status == STATUS_END ? 0 : (int)status;
}

#endif
