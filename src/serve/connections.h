/* Keeps slow and idle clients from using up the server's connections. */
#ifndef SERVE_CONNECTIONS_H
#define SERVE_CONNECTIONS_H

#include "toolkit/status.h"

#include <microhttpd.h>
#include <stdbool.h>

#define MAX_CONNECTIONS 256U
/* With room for those that have been cut off, and whose threads have yet to end. */
#define MAX_SOCKETS (2 * MAX_CONNECTIONS)
/* For a whole request to arrive, from the connection's start or from the last answer. */
#define REQUEST_SECONDS 5U

enum status connections_init(void);

/* Cuts off each connection whose request is late, until the program is asked to stop. */
enum status connections_watch(void);

/* For MHD_OPTION_NOTIFY_CONNECTION. When there are too many, the oldest stranger's is cut off. */
void connections_notify(void *unused, struct MHD_Connection *connection, void **context,
                        enum MHD_ConnectionNotificationCode event);

/* A request is whole. A client that has shown the token is a stranger no longer. */
void connections_got_request(struct MHD_Connection *connection, bool has_token);

/* For MHD_OPTION_NOTIFY_COMPLETED. It starts the time for the next request. */
void connections_answered(void *unused, struct MHD_Connection *connection, void **request,
                          enum MHD_RequestTerminationCode reason);

#endif
