/* The address that logs a browser in. A clicked address stays in the browser's history, and in its
 * command line, which every user can read. So it has a ticket that works once, not the token. */
#ifndef SERVE_LOGIN_H
#define SERVE_LOGIN_H

#include "toolkit/listen.h"
#include "toolkit/secret_file.h"

/* Says where the page is, with a ticket unless others may read the log. */
void login_announce(const union address *address, const struct secret *token);

/* Whether this is the ticket. If so it is spent, and an address with the next one is printed. */
bool login_redeem(const char *guess);

#endif
