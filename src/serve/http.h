/* The HTTP server: its limits, its refusals and the headers of every answer. */
#ifndef SERVE_HTTP_H
#define SERVE_HTTP_H

#include "serve/access.h"

/* Serves on threads of its own until MHD_stop_daemon(). It takes over the listening socket, and
 * access must outlive it. Gives NULL on failure. */
struct MHD_Daemon *http_start(int fd, struct access *access);

#endif
