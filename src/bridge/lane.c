#include "bridge/lane.h"

#include "toolkit/threads.h"

#include <endian.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

void lane_init(struct lane *lane, enum direction direction, int news_fd)
{
    /* Shutting the socket down is what interrupts the thread. */
    *lane = (struct lane){.direction = direction,
                          .news_fd = news_fd,
                          .context.interrupt_fd = -1,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .changed = PTHREAD_COND_INITIALIZER,
                          .end = &lane->first};
}

void lane_add(struct lane *lane, struct transfer *transfer)
{
    transfer->pending = lane;
    transfer->next = NULL;
    pthread_mutex_lock(&lane->lock);
    *lane->end = transfer;
    lane->end = &transfer->next;
    pthread_mutex_unlock(&lane->lock);
    pthread_cond_signal(&lane->changed);
}

/* Waits for a transfer, and gives NULL if the lane closes. */
static struct transfer *take(struct lane *lane)
{
    pthread_mutex_lock(&lane->lock);
    while (!lane->first && !lane->is_closing)
        pthread_cond_wait(&lane->changed, &lane->lock);

    struct transfer *transfer = lane->is_closing ? NULL : lane->first;
    if (transfer)
        lane->first = transfer->next;
    if (!lane->first)
        lane->end = &lane->first;
    pthread_mutex_unlock(&lane->lock);
    return transfer;
}

static enum media_result send_block(struct lane *lane, const struct transfer *transfer)
{
    struct media_context *context = &lane->context;
    uint32_t size = htole32((uint32_t)transfer->size);
    enum media_result result =
        tls_send(context, lane->tls, (struct slice){(uint8_t *)&size, sizeof size}, NEVER);

    if (!result)
        result =
            tls_send(context, lane->tls, (struct slice){transfer->data, transfer->size}, NEVER);
    return result ? result : tls_flush(context, lane->tls, NEVER);
}

static enum media_result receive_block(struct lane *lane, struct transfer *transfer)
{
    struct media_context *context = &lane->context;
    uint32_t size;
    enum media_result result =
        tls_receive(context, lane->tls, (uint8_t *)&size, sizeof size, NEVER);

    if (result)
        return result;
    transfer->received = le32toh(size);
    if (transfer->received > transfer->size)
        return media_fail(context, "the other end sent more than there is room for");
    return tls_receive(context, lane->tls, transfer->data, transfer->received, NEVER);
}

static void *run(void *argument)
{
    struct lane *lane = argument;

    for (struct transfer *transfer; (transfer = take(lane));) {
        if (lane->direction == SEND ? send_block(lane, transfer) : receive_block(lane, transfer))
            break;
        transfer->pending = NULL; /* hands its memory back; partner: the transport's has_ended() */
        eventfd_write(lane->news_fd, 1);
    }
    lane->has_failed = true; /* hands the message over; partner: lane_failure() */
    eventfd_write(lane->news_fd, 1);
    return NULL;
}

enum media_result lane_start(struct media_context *context, struct lane *lane, struct tls *tls)
{
    enum media_result result = tls_batch(context, tls, lane->direction == SEND);

    lane->tls = tls;

    int error = result ? 0 : thread_start(&lane->thread, run, lane);
    if (error)
        result = media_fail(context, "cannot start a thread: %s", strerror(error));
    if (result) {
        tls_close(tls);
        lane->tls = NULL;
    }
    return result;
}

const char *lane_failure(const struct lane *lane)
{
    return lane->has_failed ? lane->context.message : NULL; /* partner: the store in run() */
}

void lane_close(struct lane *lane)
{
    if (!lane->tls)
        return;
    pthread_mutex_lock(&lane->lock);
    lane->is_closing = true;
    pthread_mutex_unlock(&lane->lock);
    pthread_cond_signal(&lane->changed);
    shutdown(lane->tls->fd, SHUT_RDWR);
    pthread_join(lane->thread, NULL);
    tls_close(lane->tls);
}
