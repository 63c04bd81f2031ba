/* An attachment's quiet thread. It answers the listener, keeps the listener in place, and clears up
 * after dead peers. It makes no CUDA call, since those can block behind a stream that it must free.
 */
#ifndef GR_SERVICE_THREAD_H
#define GR_SERVICE_THREAD_H

#include "discovery/listener.h"
#include "discovery/shared_files.h"

struct gr_service;

/* The thread has the use of dir and listener until it is stopped. */
int gr_service_start(struct gr_service **result, struct gr_ring_dir *dir,
                     struct gr_listener *listener, struct gr_shared_files *files);

/* Signs the attachment out and hangs up on its peers. service may be NULL. */
void gr_service_stop(struct gr_service *service);

#endif
