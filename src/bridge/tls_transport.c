#include "bridge/tls_transport.h"

#include "bridge/lane.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <sys/random.h>
#include <unistd.h>

struct tls_transport {
    struct transport transport; /* first, so that either pointer gives the other */
    struct media_context *context;
    const union address *exporter; /* NULL in the exporter */
    struct lane lanes[WIRE_LANES];

    /* The exporter's address is an id by which its lanes find it, and which no restart repeats. */
    uint8_t id[16];
    LIST_ENTRY(tls_transport) link;
};

static pthread_mutex_t exporting_lock = PTHREAD_MUTEX_INITIALIZER; /* also of starting a lane */
static LIST_HEAD(, tls_transport) exporting;

static struct tls_transport *own(struct transport *transport)
{
    return (struct tls_transport *)transport;
}

static enum media_result open_lane(struct tls_transport *self, struct greeting *greeting)
{
    struct tls *tls;
    enum media_result result = greeting_connect(self->context, self->exporter, &tls);

    if (!result)
        result = greeting_send(self->context, tls, greeting);
    if (!result)
        return lane_start(self->context, &self->lanes[greeting->lane], tls);
    tls_close(tls);
    return result;
}

/* The exporter need not wait for its lanes, since they keep transfers until they are started. */
static enum media_result open_lanes(struct transport *transport, struct slice address)
{
    struct tls_transport *self = own(transport);
    struct greeting greeting = {.kind = GREETING_LANE, .address = address};
    enum media_result result = MEDIA_OK;

    for (; self->exporter && !result && greeting.lane < WIRE_LANES; greeting.lane++)
        result = open_lane(self, &greeting);
    return result;
}

enum media_result tls_transport_adopt(struct media_context *context,
                                      const struct greeting *greeting, struct tls *tls)
{
    struct slice id = greeting->address;
    enum media_result result;

    pthread_mutex_lock(&exporting_lock);

    struct tls_transport *self = LIST_FIRST(&exporting);
    while (self && (id.size != sizeof self->id || memcmp(id.data, self->id, id.size) != 0))
        self = LIST_NEXT(self, link);
    if (self && !self->lanes[greeting->lane].tls) {
        result = lane_start(context, &self->lanes[greeting->lane], tls);
    } else {
        tls_close(tls);
        result = peer_lost(context, "no import is waiting for this connection");
    }
    pthread_mutex_unlock(&exporting_lock);
    return result;
}

static enum direction direction_of(const struct tls_transport *self, size_t lane)
{
    bool is_importer = self->exporter;

    return (lane == LANE_TO_EXPORTER) == is_importer ? SEND : RECEIVE;
}

static void start(struct transport *transport, struct transfer *transfer)
{
    struct tls_transport *self = own(transport);
    size_t lane = transfer->tag % WIRE_CONTENT_LANES;

    if (transfer->tag == MESSAGE_TAG)
        lane = transfer->direction == direction_of(self, LANE_TO_EXPORTER) ? LANE_TO_EXPORTER
                                                                           : LANE_TO_IMPORTER;
    lane_add(&self->lanes[lane], transfer);
}

static bool has_ended(struct transport *transport, struct transfer *transfer)
{
    (void)transport;
    return !transfer->pending; /* partner: the store in the lane's run() */
}

/* The lanes do the work. What they finish after this makes the descriptor readable again. */
static bool progress(struct transport *transport)
{
    eventfd_read(transport->fd, &(eventfd_t){0});
    for (size_t i = 0; i < WIRE_LANES && !transport->failure; i++)
        transport->failure = lane_failure(&own(transport)->lanes[i]);
    return false;
}

static bool arm(struct transport *transport)
{
    (void)transport;
    return true;
}

static void close_lanes(struct transport *transport, struct transfer *transfers, size_t count)
{
    struct tls_transport *self = own(transport);

    (void)transfers, (void)count; /* only the lanes' threads touch them */
    if (transport->address.size) {
        pthread_mutex_lock(&exporting_lock);
        LIST_REMOVE(self, link);
        pthread_mutex_unlock(&exporting_lock);
    }
    for (size_t i = 0; i < WIRE_LANES; i++)
        lane_close(&self->lanes[i]);
    close(transport->fd);
    free(self);
}

static const struct transport_calls calls = {
    .piece_size = TRANSPORT_SMALLEST_PIECE, /* so that several cores share even a single frame */
    .silence = "the other end answers, but its further connections to the same port do not",
    .staging = "frames pass through pinned memory, since the CPU encrypts them",
    .connect = open_lanes,
    .start = start,
    .has_ended = has_ended,
    .progress = progress,
    .arm = arm,
    .close = close_lanes,
};

enum media_result tls_transport_open(struct media_context *context, const union address *exporter,
                                     struct transport **transport)
{
    struct tls_transport *self = calloc(1, sizeof *self);
    int fd = self ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1;

    if (fd < 0) {
        free(self);
        return media_fail(context, "out of memory or descriptors");
    }
    *transport = &self->transport;
    self->transport = (struct transport){.calls = &calls, .fd = fd};
    self->context = context;
    self->exporter = exporter;
    for (size_t i = 0; i < WIRE_LANES; i++)
        lane_init(&self->lanes[i], direction_of(self, i), fd);
    if (exporter)
        return MEDIA_OK;
    if (getrandom(self->id, sizeof self->id, 0) < 0)
        return media_fail(context, "cannot get random bytes: %s", strerror(errno));
    self->transport.address = (struct slice){self->id, sizeof self->id};
    pthread_mutex_lock(&exporting_lock);
    LIST_INSERT_HEAD(&exporting, self, link);
    pthread_mutex_unlock(&exporting_lock);
    return MEDIA_OK;
}
