#include "stream/history_flags.h"

#include "toolkit/console.h"

struct history_options given_history_options = {.keep_ns = HISTORY_DEFAULT};

static enum status parse_size(const struct flag *flag, const char *value)
{
    enum status status = parse_bytes(flag, value);
    uint64_t size = *(uint64_t *)flag->target;

    if (!status && (size < GPURING_MIN_HISTORY_SIZE || size > GPURING_MAX_HISTORY_SIZE))
        return fail_usage("--%s takes a size from 1M to 64G, not '%s'", flag->name, value);
    return status;
}

const struct flag history_flags[] = {
    {"history", "SECONDS", "keep this much of a camera's video for clips (default 30)",
     parse_seconds, .target = &given_history_options.keep_ns},
    {"history-size", "BYTES", "and at most this much for each (default 256M)", parse_size,
     .target = &given_history_options.max_size},
    {0},
};
