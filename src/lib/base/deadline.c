#include "base/deadline.h"

#include <errno.h>

#include "base/cancel.h"
#include "base/error.h"

int gr_deadline_check(const struct gr_deadline *deadline)
{
    if (deadline->cancellable) {
        gr_cancel_restore(PTHREAD_CANCEL_ENABLE);
        pthread_testcancel();
        gr_cancel_disable();
    }
    /* Partner: the caller's store, from another thread or a signal handler. */
    if (deadline->interrupt && __atomic_load_n(deadline->interrupt, __ATOMIC_SEQ_CST))
        return gr_fail_quickly(ECANCELED, "interrupted");
    return 0;
}
