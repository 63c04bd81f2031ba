#include "bridge/key.h"

#include "bridge/tls.h"
#include "toolkit/console.h"
#include "toolkit/media_io.h"

static const char *path;
static struct secret key;

const struct flag key_flags[] = {
    {"key-file", "FILE", "the shared key (default ~/.config/gpuring/key)", parse_string,
     .target = &path},
    {0},
};

enum status key_load(struct media_context *context)
{
    enum status status = secret_load("key", path, &key);

    if (status)
        return status;
    if (key.is_new)
        say("made a new key in %s; the other end needs the same one", key.path);
    return check_media(context, tls_prepare(context, &key));
}

const char *key_path(void)
{
    return key.path;
}
