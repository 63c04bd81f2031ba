#include "toolkit/passwords.h"

#include "media/url.h"

#include <stdlib.h>
#include <string.h>

struct secret {
    struct secret *next;
    const char *address; /* within the word */
    char word[];
};

static struct secret *secrets; /* longest first, since one may start with another */

/* What follows "NAME=" or "--option=", or else the whole word. */
static char *address_in(char *word)
{
    size_t name = strcspn(word, "=:/@?&");

    return word[name] == '=' ? word + name + 1 : word;
}

/* Writes what may be shown of an address over a copy of it, and gives the length of that. */
static size_t overwrite(char *copy, const char *address)
{
    struct url_name shown = url_without_password(address);
    size_t length = strnlen(shown.chars, strlen(address));

    memset(copy, 0, strlen(address));
    memcpy(copy, shown.chars, length);
    return length;
}

/* An encoder's options, or a file's name with a time in it, stay as they are. */
static bool must_hide(const char *address)
{
    size_t host = strcspn(address, "/");
    bool has_port = memchr(address, '.', host) && memchr(address, ':', host);

    return may_be_address(address) &&
           (strstr(address, ":/") || strpbrk(address, "@?&") ||
            (address[host] && (has_port || strchr(address + host, '='))));
}

bool passwords_hide(char **argv)
{
    for (; *argv; argv++) {
        char *address = address_in(*argv);
        size_t size = strlen(*argv) + 1;

        if (!must_hide(address))
            continue;
        struct secret *secret = malloc(sizeof *secret + size), **place = &secrets;
        if (!secret)
            return false;
        secret->address = secret->word + (address - *argv);
        *argv = memcpy(secret->word, *argv, size);
        overwrite(address, secret->address);

        while (*place && strlen((*place)->address) > strlen(secret->address))
            place = &(*place)->next;
        secret->next = *place;
        *place = secret;
    }
    return true;
}

void passwords_remove(char *message)
{
    for (const struct secret *secret = secrets; secret; secret = secret->next) {
        for (char *found = message; (found = strstr(found, secret->address));) {
            const char *rest = found + strlen(secret->address);

            found += overwrite(found, secret->address);
            memmove(found, rest, strlen(rest) + 1);
        }
    }
}
