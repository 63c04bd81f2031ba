/* The program that `gpuring serve` runs. */
#include "serve/connections.h"
#include "serve/http.h"
#include "serve/login.h"
#include "serve/previews.h"
#include "toolkit/args.h"
#include "toolkit/console.h"
#include "toolkit/listen.h"
#include "toolkit/program.h"

#define DEFAULT_ADDRESS "127.0.0.1:9470"

static const char *listen_text = DEFAULT_ADDRESS;
static const char *token_path;
static bool public_metrics;

static const struct flag flags[] = {
    {"listen", "HOST:PORT", "where to listen (default " DEFAULT_ADDRESS ")", parse_string,
     .target = &listen_text},
    {"token-file", "FILE", "the token's file (default ~/.config/gpuring/token)", parse_string,
     .target = &token_path},
    {"public-metrics", NULL, "answer /metrics without the token", parse_switch,
     .target = &public_metrics},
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
    login_announce(address, &access->token);
    status = connections_watch();
    MHD_stop_daemon(daemon);
    previews_wait();
    return status;
}

static enum status run(char **operands)
{
    struct access access = {.public_metrics = public_metrics};
    union address address = {0};
    enum status status = address_resolve(listen_text, &address);

    (void)operands;
    if (!status)
        status = access_load_token(&access, token_path);
    if (!status)
        status = connections_init();
    if (!status)
        status = console_never_wait();
    if (status)
        return status;
    access.on_loopback = address_is_loopback(&address);
    return serve(&address, &access);
}

static const struct command serve_command = {
    .name = "serve",
    .operands = "",
    .details = "Serves a web page with every ring's picture and state at /, and Prometheus\n"
               "metrics at /metrics, to those who have the token. That is made on first use,\n"
               "unless --token-file or $GPURING_TOKEN gives one. On a terminal, the address that\n"
               "is printed logs a browser in.\n",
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
