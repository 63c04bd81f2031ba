/* An attachment's quiet thread. It answers the door, keeps the door in place, and clears up after
 * dead peers. It makes no CUDA call, since those can block behind a stream that it must free. */
#ifndef GR_SERVICE_H
#define GR_SERVICE_H

#include "door.h"
#include "store.h"

struct gr_service;

/* The thread has the use of venue and door until it is stopped. */
int gr_service_start(struct gr_service **result, struct gr_venue *venue, struct gr_door *door,
                     struct gr_store *store);

/* Signs the attachment out and hangs up on its peers. service may be NULL. */
void gr_service_stop(struct gr_service *service);

#endif
