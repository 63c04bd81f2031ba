/* The process's one service thread. It answers every attachment's listener and recovers from the
 * deaths of peers. It makes no CUDA call, since those can block behind a stream that it must free.
 */
#ifndef GR_SERVICE_THREAD_H
#define GR_SERVICE_THREAD_H

#include "base/event_loop.h"

extern struct gr_loop gr_service_thread;

#endif
