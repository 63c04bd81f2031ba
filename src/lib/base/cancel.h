/* pthread_cancel() acts only where a call sleeps for another process. Anywhere else it would leave
 * a lock held or a ring half joined, so each call that can reach a cancellation point holds it off.
 */
#ifndef GR_CANCEL_H
#define GR_CANCEL_H

#include <pthread.h>

/* Gives the state to restore. */
static inline int gr_cancel_disable(void)
{
    int state;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

static inline void gr_cancel_restore(int state)
{
    pthread_setcancelstate(state, NULL);
}

#endif
