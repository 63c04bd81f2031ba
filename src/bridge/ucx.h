/* The transport behind --ucx: one UCX worker with one endpoint. Only ucx.c calls UCX, and no_ucx.c
 * takes its place in a build without it. */
#ifndef BRIDGE_UCX_H
#define BRIDGE_UCX_H

#include "bridge/transport.h"

#define UCX_WARNING                                                                                \
    "UCX has no authentication or encryption: whoever can reach either end can read or change "    \
    "what it carries"

/* UCX takes SIGHUP as it loads, which defeats nohup. This gives it back. */
void ucx_leave_signals(void);

/* Sets UCX up for the whole process. Call it before there are threads. Its errors go to report. */
typedef void ucx_report(const char *format, ...);
enum media_result ucx_prepare(struct media_context *context, int address_family,
                              ucx_report *report);

/* Starts UCX on a socket's own interface alone. Close the transport whatever the result, unless it
 * is NULL. */
enum media_result ucx_open(struct media_context *context, int fd, struct transport **transport);

#endif
