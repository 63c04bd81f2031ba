#include "stream/sliced_wait.h"

#include "toolkit/console.h"
#include "toolkit/signals.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define WAIT_SLICE SECOND

/* Without a terminal the whole wait is one slice, and an idle process never wakes. */
static void cut_slice(struct sliced_wait *wait)
{
    bool whole = !progress_shown() || (wait->left_ns >= 0 && wait->left_ns <= WAIT_SLICE);

    wait->slice_ns = whole ? wait->left_ns : WAIT_SLICE;
    if (wait->left_ns > 0)
        wait->left_ns -= wait->slice_ns;
}

struct sliced_wait sliced_wait_begin(const struct stats *stats, int64_t timeout_ns)
{
    struct sliced_wait wait = {.left_ns = timeout_ns, .stats = stats};

    cut_slice(&wait);
    return wait;
}

bool sliced_wait_again(struct sliced_wait *wait, int result)
{
    if (result != -ETIMEDOUT || wait->left_ns == 0)
        return false;

    /* Only the slice has timed out, so leave those words off. */
    const char *waiting = strstr(gpuring_error(), "waiting");
    progress("%s %" PRIu64 "; %s", wait->stats->verb, wait->stats->frames,
             waiting ? waiting : gpuring_error());
    cut_slice(wait);
    return true;
}
