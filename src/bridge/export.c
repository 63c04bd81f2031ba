/* Listens for importers, and gives each a thread. */
#include "bridge/commands.h"
#include "bridge/exporter.h"
#include "bridge/interface.h"
#include "bridge/key.h"
#include "bridge/lobby.h"
#include "bridge/tls_transport.h"
#include "bridge/ucx.h"
#include "carry/ring_names.h"
#include "toolkit/console.h"
#include "toolkit/media_io.h"
#include "toolkit/program.h"
#include "toolkit/threads.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_IMPORTERS 256

/* One connection that has the key, and the thread that serves it. */
struct client {
    struct client *next;
    struct media_context context;
    struct text address;
    struct tls *tls;
    pthread_t thread;
    uint8_t greeting[WIRE_MAX_SIZE];
};

static const char *listen_text;
static bool offers_ucx;
static char *const *exported;
static struct client *clients; /* the main thread's */
static atomic_uint importers;  /* it guards no data */

static const struct flag flags[] = {
    {"listen", "HOST:PORT", "the one address to listen on; there is no default", parse_string,
     .target = &listen_text},
    {"ucx", NULL, "let importers take the frames through UCX, unencrypted", parse_switch,
     .target = &offers_ucx},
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
    greeting_send(&client->context, client->tls, &reply);
    return media_fail(&client->context, "refused: %s", reply.refusal);
}

static enum media_result check_request(struct media_context *context,
                                       const struct greeting *request)
{
    char *const *name = exported;

    while (*name && !ring_name_matches(*name, request->ring))
        name++;
    if (!*name)
        return media_fail(context, "ring '%s' is not exported", request->ring);
    if (request->kind == GREETING_UCX && !offers_ucx)
        return media_fail(
            context,
            "the exporter sends only encrypted frames; give --ucx to both ends, or to neither");
    return MEDIA_OK;
}

static enum media_result serve(struct client *client, const struct greeting *request,
                               struct exporter_outcome *outcome)
{
    struct media_context *context = &client->context;
    struct connection *connection;
    enum media_result result = connection_open(context, client->tls, request, NULL, &connection);

    if (!result)
        result = greeting_send(
            context, connection->tls,
            &(struct greeting){.kind = request->kind, .address = connection->transport->address});
    if (!result)
        result = connection_connect(connection, request->address);
    if (!result) {
        media_say(context, MEDIA_EVENT, "connected through %s",
                  request->kind == GREETING_UCX ? "UCX" : "TLS");
        return exporter_run(connection, request, outcome);
    }
    connection_close(connection);
    return result;
}

/* Gives MEDIA_OK only for a lane, which its importer's transport takes over. */
static enum media_result answer(struct client *client, struct exporter_outcome *outcome)
{
    struct media_context *context = &client->context;
    struct greeting request;
    enum media_result result = greeting_receive(context, client->tls, client->greeting, &request);

    if (!result && request.kind == GREETING_LANE)
        return tls_transport_adopt(context, &request, client->tls);
    if (!result)
        result = check_request(context, &request);
    if (result == MEDIA_ERROR)
        result = refuse(client);
    /* With no greeting in reply, the importer tries again. */
    if (++importers > MAX_IMPORTERS && !result)
        result = media_fail(context, "refused: the limit is %d importers", MAX_IMPORTERS);
    if (result)
        tls_close(client->tls);
    else
        result = serve(client, &request, outcome);
    importers--;
    return result;
}

static void *run_client(void *argument)
{
    struct client *client = argument;
    struct exporter_outcome outcome = {0};
    enum media_result result = answer(client, &outcome);
    const char *reason = result == MEDIA_END ? "stopped" : client->context.message;

    if (outcome.frames || outcome.unconfirmed)
        say("%s: %s; %s arrived, and %" PRIu64 " were in flight", client->address.chars, reason,
            text_count(outcome.frames, "frame").chars, outcome.unconfirmed);
    else if (result)
        say("%s: %s", client->address.chars, reason);
    return NULL;
}

/* Frees the clients whose threads can be joined. */
static void finish_clients(int (*join)(pthread_t, void **))
{
    for (struct client **link = &clients, *client; (client = *link);) {
        if (join(client->thread, NULL)) {
            link = &client->next;
            continue;
        }
        *link = client->next;
        media_context_close(&client->context);
        free(client);
    }
}

static void start_client(struct tls *tls, const union address *address)
{
    struct client *client = calloc(1, sizeof *client);

    finish_clients(pthread_tryjoin_np);
    if (client && !media_context_init(&client->context, say_for_client, client)) {
        client->next = clients;
        client->tls = tls;
        client->address = address_text(address);
        if (!thread_start(&client->thread, run_client, client)) {
            clients = client;
            return;
        }
        media_context_close(&client->context);
    }
    say("%s: refused: out of memory, threads or descriptors", address_text(address).chars);
    free(client);
    tls_close(tls);
}

static enum status serve_clients(int listener, const union address *address)
{
    struct media_context context;
    enum status status = console_never_wait(); /* strangers can cause messages */

    if (!status)
        status = media_io_begin(&context);
    if (status)
        return status;
    if (offers_ucx)
        say(UCX_WARNING);
    say("listening on %s for importers that have the key in %s", address_text(address).chars,
        key_path());
    lobby_run(&context, listener, start_client);
    for (struct client *client = clients; client; client = client->next)
        media_interrupt(&client->context);
    finish_clients(pthread_join);
    media_io_end(&context);
    return STATUS_OK;
}

/* So that a wrong address or a broken UCX shows now, and not when an importer comes. */
static enum media_result try_ucx(struct media_context *context, int listener,
                                 const union address *address)
{
    struct transport *transport = NULL;
    enum media_result result = ucx_prepare(context, address->any.sa_family, say);

    if (!result)
        result = interface_check_first(context, address);
    if (!result)
        result = ucx_open(context, listener, &transport);
    if (transport)
        transport->calls->close(transport, NULL, 0);
    return result == MEDIA_TIMEOUT ? MEDIA_OK : result; /* a cable may yet be plugged in */
}

static enum status run(char **operands)
{
    struct media_context context = {0};
    union address address = {0};
    int listener;

    if (!listen_text)
        return fail_usage("--listen HOST:PORT is missing; there is no default");
    exported = operands;

    enum status status = check_media(&context, ring_names_check(&context, exported));
    if (!status)
        status = address_resolve(listen_text, &address);
    if (status)
        return status;
    if (address.any.sa_family == AF_INET6 ? IN6_IS_ADDR_UNSPECIFIED(&address.v6.sin6_addr)
                                          : address.v4.sin_addr.s_addr == htonl(INADDR_ANY))
        return fail_usage("--listen takes the address of one interface, not of all");
    status = key_load(&context);
    if (!status)
        status = listen_on(&address, &listener);
    if (status)
        return status;
    raise_descriptor_limit();
    if (offers_ucx)
        status = check_media(&context, try_ucx(&context, listener, &address));
    if (!status)
        status = serve_clients(listener, &address);
    close(listener);
    return status;
}

const struct command export_command = {
    .name = "export",
    .operands = "NAME... --listen HOST:PORT",
    .min_operands = 1,
    .max_operands = INT_MAX,
    .details = "Offers the rings NAME to 'gpuring import', until Ctrl-C. A NAME may be a\n"
               "pattern, such as 'cam*'. Connections are encrypted, and an importer needs the\n"
               "same key, which is made on first use. Copy its file to the other machine.\n",
    .examples = "  gpuring export 'cam*' --listen 10.0.0.1:4953\n"
                "  gpuring export cam0 --listen 127.0.0.1:4953 --ucx\n",
    .flags = {flags, key_flags},
    .run = run,
};
