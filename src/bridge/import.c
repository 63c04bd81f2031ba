/* Connects to an exporter, and again whenever the connection is lost. */
#include "bridge/commands.h"
#include "bridge/importer.h"
#include "bridge/key.h"
#include "bridge/ucx.h"
#include "carry/ring_names.h"
#include "toolkit/console.h"
#include "toolkit/media_io.h"
#include "toolkit/ring_options.h"
#include "toolkit/signals.h"

#include <stdio.h>
#include <string.h>

#define RETRY_PAUSE (250 * MILLISECOND)

static struct stats stats = {.verb = "imported"};
static struct target_options options = {.renaming = "--as gives the import another name",
                                        .max_holds = MAX_IN_FLIGHT,
                                        .interrupt = STOP_FLAG};
static struct video_decoding decoding = {.choice = DECODE_AUTO, .ring = &options.ring};
static struct importer importer = {
    .stats = &stats, .decoder.shared = &decoding, .ring.options = &options};
static const char *local_name, *group;
static bool lossy, latest, uses_ucx;
static int64_t timeout_ns = GPURING_FOREVER;

static const struct flag flags[] = {
    {"as", "NAME", "the ring's name here (default the same)", parse_string, .target = &local_name},
    {"lossy", NULL, "lose the oldest frames rather than slow the producer", parse_switch,
     .target = &lossy},
    {"latest", NULL, "always take the newest frame, and never slow the producer", parse_switch,
     .target = &latest},
    {"group", "NAME", "share the frames with the other readers of this group", parse_string,
     .target = &group},
    {"encoded", NULL, "take a camera's own video, and decode it here", parse_switch,
     .target = &importer.wants_video},
    {"decode", "WHERE", "for that: auto (the default), gpu, vulkan, cuda or cpu", parse_decode,
     .target = &decoding.choice},
    {"follow", NULL, "carry on when the stream ends", parse_switch, .target = &importer.follows},
    {"wait-consumers", "N", "start once the ring here has N readers", parse_number,
     .target = &options.consumers, .min = 0, .max = GPURING_MAX_MEMBERS - 1},
    {"timeout", "SECONDS", "give up when the exporter is out of reach this long", parse_seconds,
     .target = &timeout_ns},
    {"ucx", NULL, "take the frames through UCX, unencrypted", parse_switch, .target = &uses_ucx},
    {0},
};

static enum media_result open_connection(struct media_context *context,
                                         const union address *address, struct greeting *request,
                                         struct connection **connection)
{
    struct greeting reply;
    struct tls *tls;
    enum media_result result = greeting_connect(context, address, &tls);

    if (result)
        tls_close(tls);
    else
        result = connection_open(context, tls, request, address, connection);
    if (result)
        return result;
    request->address = (*connection)->transport->address;
    result = greeting_send(context, tls, request);
    if (!result)
        result = greeting_receive(context, tls, (*connection)->inbox, &reply);
    if (result)
        return result;
    if (reply.refusal[0])
        return media_fail(context, "%s refuses: %s", address_text(address).chars, reply.refusal);
    if (reply.kind != request->kind)
        return media_fail(context, "the exporter answers for another transport");
    return connection_connect(*connection, reply.address);
}

static enum media_result import(struct media_context *context, const union address *address,
                                struct greeting *request)
{
    struct text exporter = address_text(address);
    char last_reason[sizeof context->message] = "";
    int64_t reached_ns = now_ns();

    do {
        struct connection *connection = NULL;
        enum media_result result = open_connection(context, address, request, &connection);
        bool has_connected = !result;

        if (has_connected) {
            say("connected to %s through %s", exporter.chars, uses_ucx ? "UCX" : "TLS");
            result = importer_run(&importer, connection);
            reached_ns = now_ns();
        } else {
            connection_close(connection);
        }
        if (result != MEDIA_TIMEOUT)
            return result;
        if (has_connected || strcmp(last_reason, context->message) != 0)
            say("%s %s: %s; trying again",
                has_connected ? "lost the connection to" : "cannot reach", exporter.chars,
                context->message);
        memcpy(last_reason, context->message, sizeof last_reason);
        if (timeout_ns >= 0 && now_ns() - reached_ns >= timeout_ns)
            return media_timed_out(context, exporter.chars, timeout_ns);
    } while (!media_sleep(context, RETRY_PAUSE));
    return MEDIA_END;
}

static enum status make_request(struct media_context *context, const char *name,
                                struct greeting *request)
{
    if (lossy + latest + (group != NULL) > 1)
        return fail_usage("choose one of --lossy, --latest and --group");
    if (importer.wants_video && (latest || group))
        return fail_usage("--encoded needs every packet, so it cannot go with --latest or --group");
    if (group && (!*group || !slice_to_text(slice_of(group), request->group, GROUP_NAME_ROOM)))
        return fail_usage("a group's name has 1 to %d bytes", GPURING_MAX_GROUP_NAME);
    if (!local_name)
        local_name = name;
    if (!*name || !*local_name)
        return fail_usage("a ring's name cannot be empty");

    enum media_result result =
        ring_names_check(context, (char *const[]){(char *)name, (char *)local_name, NULL});
    if (!result)
        result = ring_options_check(context, &options.ring);
    snprintf(request->ring, sizeof request->ring, "%s", name);
    snprintf(importer.ring.shape.name, RING_NAME_ROOM, "%s", local_name);
    request->kind = uses_ucx ? GREETING_UCX : GREETING_TLS;
    request->wants_video = importer.wants_video;
    request->role = lossy ? GPURING_LOSSY : latest ? GPURING_LATEST : GPURING_LOSSLESS;
    if (group)
        request->role = GPURING_WORKER;
    return check_media(context, result);
}

static enum status run(char **operands)
{
    static struct media_context context;
    struct greeting request = {0};
    union address address = {0};

    if (!operands[0] || !operands[1])
        return fail_usage("it takes the exporter's HOST:PORT, and then a ring's NAME");
    options.ring = given_ring_options;
    options.is_live = lossy || latest;
    importer.is_worker = group != NULL;
    importer.ring.context = decoding.context = &context;

    enum status status = make_request(&context, operands[1], &request);
    if (!status)
        status = address_resolve(operands[0], &address);
    if (!status && uses_ucx)
        status = check_media(&context, ucx_prepare(&context, address.any.sa_family, say));
    if (!status)
        status = key_load(&context);
    if (!status)
        status = media_io_begin(&context);
    if (status)
        return status;
    if (uses_ucx)
        say(UCX_WARNING);
    status = check_media(&context, import(&context, &address, &request));
    target_ring_leave(&importer.ring, status != STATUS_END);
    video_decoding_close(&decoding);
    media_io_end(&context);
    if (stats.frames)
        stats_say_summary(&stats);
    return status == STATUS_END && importer.has_failed && !importer.follows ? STATUS_CRASHED
                                                                            : status;
}

const struct command import_command = {
    .name = "import",
    .operands = "HOST:PORT NAME",
    .max_operands = 2,
    .details = "Makes a ring here with the frames of the ring NAME, which 'gpuring export'\n"
               "offers at HOST:PORT. It gets every frame unless told otherwise, reconnects by\n"
               "itself, and ends when the stream does. The connection is encrypted, and\n"
               "needs the exporter's key: on another machine, copy its key file here.\n",
    .examples = "  gpuring import 10.0.0.1:4953 cam0 --as remote0\n"
                "  gpuring import 10.0.0.1:4953 cam0 --group detectors --follow\n"
                "  gpuring import 127.0.0.1:4953 cam0 --as cam0.gpu1 --gpu 1 --ucx\n",
    .flags = {flags, key_flags, ring_option_flags},
    .run = run,
};
