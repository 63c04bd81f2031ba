/* Preloaded, it stands in for a name server that never answers. */
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

__attribute__((visibility("default"))) int getaddrinfo(const char *name, const char *service,
                                                       const struct addrinfo *req,
                                                       struct addrinfo **pai)
{
    (void)service, (void)req, (void)pai;
    dprintf(STDERR_FILENO, "looking up %s\n", name);
    for (;;)
        pause();
}
