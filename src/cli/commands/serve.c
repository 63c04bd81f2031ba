/* The web server is a program of its own, so that only it needs libmicrohttpd. */
#include "commands/commands.h"
#include "commands/external.h"

static enum status run(char **words)
{
    return run_external("serve", "libmicrohttpd", words);
}

const struct command serve_command = {
    .name = "serve",
    .summary = "show the rings in a web browser, and give Prometheus their metrics",
    .is_external = true,
    .run = run,
};
