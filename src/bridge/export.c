/* Listens for importers, and gives each a thread. */
#include "bridge/commands.h"
#include "bridge/exporter.h"
#include "bridge/interface.h"
#include "carry/ring_names.h"
#include "toolkit/console.h"
#include "toolkit/media_io.h"
#include "toolkit/program.h"
#include "toolkit/signals.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_CONNECTIONS 256
#define ACCEPT_PAUSE (100 * MILLISECOND) /* after a failure, such as a lack of descriptors */

/* One importer, and the thread that serves it. */
struct client {
    struct media_context context;
    struct text address;
    int fd;
    pthread_t thread;
    uint8_t greeting[WIRE_MAX_SIZE];
};

static const char *listen_text;
static char *const *exported;

static const struct flag flags[] = {
    {"listen", "HOST:PORT", "the one address to listen on; there is no default", parse_string,
     .target = &listen_text},
    {0},
};

static void say_for_client(void *user, enum media_notice kind, const char *text)
{
    const struct client *client = user;

    (void)kind;
    say("%s: %s", client->address.chars, text);
}

/* Sends the reason that the context has. */
static enum media_result refuse(struct client *client)
{
    struct greeting reply = {0};

    snprintf(reply.refusal, sizeof reply.refusal, "%.*s", WIRE_TEXT_ROOM - 1,
             client->context.message);
    greeting_send(&client->context, client->fd, &reply);
    return media_fail(&client->context, "refused: %s", reply.refusal);
}

/* UCX is not started for a stranger, or for a ring that is not exported. */
static enum media_result take_request(struct client *client, struct greeting *request)
{
    struct media_context *context = &client->context;
    enum media_result result = greeting_receive(context, client->fd, client->greeting, request);
    char *const *name = exported;

    while (!result && *name && !ring_name_matches(*name, request->ring))
        name++;
    if (!result && (!request->address.size || !*name))
        result = media_fail(context, "ring '%s' is not exported", request->ring);
    if (result == MEDIA_ERROR)
        result = refuse(client);
    if (result)
        close(client->fd);
    return result;
}

static enum media_result serve(struct client *client, struct exporter_outcome *outcome)
{
    struct greeting request;
    struct connection *connection = NULL;
    enum media_result result = take_request(client, &request);

    if (!result)
        result = connection_open(&client->context, client->fd, &connection);
    if (!result)
        result = greeting_send(&client->context, connection->fd,
                               &(struct greeting){.address = connection->ucx.address});
    if (!result)
        result = connection_connect(connection, request.address);
    if (!result)
        return exporter_run(connection, &request, outcome);
    connection_close(connection);
    return result;
}

static void *run_client(void *argument)
{
    struct client *client = argument;
    struct exporter_outcome outcome = {0};
    const char *reason = serve(client, &outcome) == MEDIA_END ? "stopped" : client->context.message;

    if (outcome.frames || outcome.unconfirmed)
        say("%s: %s; %s arrived, and %" PRIu64 " were in flight", client->address.chars, reason,
            text_count(outcome.frames, "frame").chars, outcome.unconfirmed);
    else
        say("%s: %s", client->address.chars, reason);
    return NULL;
}

/* Frees a client if its thread can be joined. */
static void finish(struct client **client, int (*join)(pthread_t, void **))
{
    if (!*client || join((*client)->thread, NULL))
        return;
    media_context_close(&(*client)->context);
    free(*client);
    *client = NULL;
}

static struct client **find_place(struct client *clients[MAX_CONNECTIONS])
{
    struct client **place = NULL;

    for (struct client **each = clients; each < clients + MAX_CONNECTIONS; each++) {
        finish(each, pthread_tryjoin_np);
        if (!*each)
            place = each;
    }
    return place;
}

static struct client *start(int fd, const union address *address)
{
    struct client *client = calloc(1, sizeof *client);

    if (client && !media_context_init(&client->context, say_for_client, client)) {
        client->fd = fd;
        client->address = address_text(address);
        if (!pthread_create(&client->thread, NULL, run_client, client))
            return client;
        media_context_close(&client->context);
    }
    free(client);
    return NULL;
}

static void accept_client(int listener, struct client *clients[MAX_CONNECTIONS])
{
    struct client **place = find_place(clients);
    union address address = {0};
    int fd =
        accept4(listener, &address.any, &(socklen_t){sizeof address}, SOCK_CLOEXEC | SOCK_NONBLOCK);

    if (fd < 0) {
        sleep_for(ACCEPT_PAUSE);
        return;
    }
    if (place)
        *place = start(fd, &address);
    if (place && *place)
        return;
    say("%s: refused: %s", address_text(&address).chars,
        place ? "out of memory, threads or descriptors" : "the limit is 256 connections");
    close(fd);
}

static void accept_clients(int listener)
{
    struct client *clients[MAX_CONNECTIONS] = {0};

    while (wait_readable(listener, GPURING_FOREVER) != STATUS_END)
        accept_client(listener, clients);
    for (size_t i = 0; i < MAX_CONNECTIONS; i++) {
        if (clients[i])
            media_interrupt(&clients[i]->context);
    }
    for (size_t i = 0; i < MAX_CONNECTIONS; i++)
        finish(&clients[i], pthread_join);
}

/* So that a wrong address or a broken UCX shows now, and not when an importer comes. */
static enum media_result try_ucx(struct media_context *context, int listener, struct text *devices)
{
    struct ucx ucx = {0};
    enum media_result result = interface_devices(context, listener, devices);

    if (!result)
        result = ucx_open(context, &ucx, devices->chars);
    ucx_close(&ucx);
    return result == MEDIA_TIMEOUT ? MEDIA_OK : result; /* a cable may yet be plugged in */
}

static enum status run(char **operands)
{
    struct media_context context = {0};
    union address address = {0};
    struct text devices;
    int listener;

    if (!listen_text)
        return fail_usage("--listen HOST:PORT is missing; there is no default, since whoever can "
                          "reach the address is trusted");
    exported = operands;

    enum status status = check_media(&context, ring_names_check(&context, exported));
    if (!status)
        status = address_resolve(listen_text, &address);
    if (status)
        return status;
    if (address.any.sa_family == AF_INET6 ? IN6_IS_ADDR_UNSPECIFIED(&address.v6.sin6_addr)
                                          : address.v4.sin_addr.s_addr == htonl(INADDR_ANY))
        return fail_usage("--listen takes the address of one interface, not of all");
    status = listen_on(&address, &listener);
    if (status)
        return status;
    raise_descriptor_limit();
    ucx_prepare(address.any.sa_family, say);
    status = check_media(&context, try_ucx(&context, listener, &devices));
    if (!status) {
        say("listening on %s (%s)", address_text(&address).chars, devices.chars);
        say("there is no authentication or encryption: whoever can reach this address is trusted, "
            "so on any other network, listen on a tunnel such as WireGuard");
        accept_clients(listener);
    }
    close(listener);
    return status;
}

const struct command export_command = {
    .name = "export",
    .operands = "NAME... --listen HOST:PORT",
    .min_operands = 1,
    .max_operands = INT_MAX,
    .details = "Offers the rings NAME to 'gpuring import', through UCX, until Ctrl-C. A NAME may\n"
               "be a pattern, such as 'cam*'. There is no authentication or encryption: whoever\n"
               "can reach the address is trusted. To cross any other network, listen on the\n"
               "address of an IP tunnel, such as WireGuard.\n",
    .examples = "  gpuring export 'cam*' --listen 10.0.0.1:4953\n"
                "  gpuring export cam0 --listen 127.0.0.1:4953\n",
    .flags = {flags},
    .run = run,
};
