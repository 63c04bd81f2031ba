/* The program that `gpuring serve` runs. */
#include "serve/http.h"
#include "serve/previews.h"
#include "toolkit/args.h"
#include "toolkit/console.h"
#include "toolkit/listen.h"
#include "toolkit/program.h"
#include "toolkit/signals.h"

#define DEFAULT_ADDRESS "127.0.0.1:9470"

static const char *listen_text = DEFAULT_ADDRESS;
static const char *token_path;

static const struct flag flags[] = {
    {"listen", "HOST:PORT", "where to listen (default " DEFAULT_ADDRESS ")", parse_string,
     .target = &listen_text},
    {"token-file", "FILE", "require the token in this file (default $GPURING_TOKEN)", parse_string,
     .target = &token_path},
    {0},
};

static enum status serve(union address *address, struct access *access)
{
    int fd;
    enum status status = listen_on(address, &fd);

    if (status)
        return status;
    raise_descriptor_limit();
    struct MHD_Daemon *daemon = http_start(fd, access);
    if (!daemon)
        return fail("cannot start the HTTP server");
    say("serving http://%s/%s", address_text(address).chars,
        access->token[0] ? " to those who have the token" : "");
    wait_readable(-1, GPURING_FOREVER);
    MHD_stop_daemon(daemon);
    previews_wait();
    return STATUS_END;
}

static enum status run(char **operands)
{
    struct access access = {0};
    union address address = {0};
    enum status status = address_resolve(listen_text, &address);

    (void)operands;
    if (!status)
        status = access_load_token(&access, token_path);
    if (!status)
        status = console_never_wait();
    if (status)
        return status;
    access.on_loopback = address_is_loopback(&address);
    if (!access.on_loopback && !access.token[0])
        return fail_usage("other machines can reach %s, so it needs a token: give --token-file, or "
                          "set GPURING_TOKEN",
                          address_text(&address).chars);
    return serve(&address, &access);
}

static const struct command serve_command = {
    .name = "serve",
    .operands = "",
    .details = "Serves a web page with every ring's picture and state at /, and Prometheus\n"
               "metrics at /metrics. Any address but loopback needs a token, which a browser\n"
               "asks for as the password.\n",
    .examples = "  gpuring serve\n"
                "  gpuring serve --listen 0.0.0.0:9470 --token-file /etc/gpuring/token\n",
    .flags = {flags},
    .run = run,
};

int main(int argc, char **argv)
{
    program_begin();
    console_init(serve_command.name);
    return program_end(command_run(&serve_command, argc, argv));
}
