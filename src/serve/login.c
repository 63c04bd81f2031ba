#include "serve/login.h"

#include "toolkit/console.h"

#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct secret ticket;
static struct text site;

/* A pipe or a socket may lead to the journal, or to a container's log. */
static bool log_is_private(void)
{
    struct stat log;

    return isatty(STDERR_FILENO) || (fstat(STDERR_FILENO, &log) == 0 && S_ISREG(log.st_mode) &&
                                     !(log.st_mode & (S_IRWXG | S_IRWXO)));
}

/* A browser cannot open the address that stands for all of them. */
static struct text site_of(const union address *address)
{
    bool is_v6 = address->any.sa_family == AF_INET6;
    bool is_any = is_v6 ? IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr)
                        : address->v4.sin_addr.s_addr == htonl(INADDR_ANY);
    char host[HOST_NAME_MAX + 1];

    if (!is_any || gethostname(host, sizeof host) < 0)
        return address_text(address);
    return text_format("%s:%u", host, ntohs(is_v6 ? address->v6.sin6_port : address->v4.sin_port));
}

void login_announce(const union address *address, const struct secret *token)
{
    const char *where = token->path[0] ? token->path : "$GPURING_TOKEN";

    pthread_mutex_lock(&lock);
    site = site_of(address);
    if (log_is_private() && secret_make(&ticket)) {
        say("serving http://%s/#token=%s", site.chars, ticket.text);
        say("that address logs one browser in; programs need the token in %s", where);
    } else {
        say("serving http://%s/ to those who have the token in %s", site.chars, where);
    }
    pthread_mutex_unlock(&lock);
}

bool login_redeem(const char *guess)
{
    pthread_mutex_lock(&lock);
    bool valid = secret_matches(&ticket, guess);
    if (valid && secret_make(&ticket))
        say("a browser has logged in; for another, open http://%s/#token=%s", site.chars,
            ticket.text);
    pthread_mutex_unlock(&lock);
    return valid;
}
