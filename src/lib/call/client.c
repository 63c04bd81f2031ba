/* A client's public calls. It is the producer and the reader of a ring whose stage is the servers.
 *
 * One thread at a time waits on the reader, and ends whichever calls it hears of. The others wait
 * for that thread. The producer is shared in the same way. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/fork_safe.h"
#include "base/random.h"
#include "base/struct_size.h"
#include "call/calls.h"
#include "call/calls_fd.h"
#include "gpuring_set.h"

#define METADATA_ALIGN 64
/* A wait for a slot looks this often for late replies, which may be what has the slots. */
#define SHORTEST_LOOK GR_MS
#define LONGEST_LOOK (50 * GR_MS)

struct gpuring_client {
    unsigned generation;
    struct gpuring *ring;
    struct gpuring_producer *producer;
    char ring_name[GPURING_MAX_NAME + 1];
    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t changed;
    bool is_reading, is_reserving;
    struct gr_calls calls;
    struct gr_calls_fd fd;
};

static int check_handle(const struct gpuring_client *client)
{
    if (!client)
        return gr_fail(EINVAL, "the client is NULL");
    if (client->generation != gr_process_generation)
        return gr_fail(ECHILD, "this client is from before a fork: make it again here");
    return 0;
}

/* Gives the state for unlock(). */
static int lock(struct gpuring_client *client)
{
    int cancel_state = gr_cancel_disable();

    pthread_mutex_lock(&client->lock);
    return cancel_state;
}

static void unlock(struct gpuring_client *client, int cancel_state)
{
    gr_calls_fd_update(&client->fd, &client->calls);
    pthread_mutex_unlock(&client->lock);
    gr_cancel_restore(cancel_state);
}

/* == Starting and stopping == */

static int ignore_name(const char *name, void *context)
{
    (void)name;
    (void)context;
    return 0;
}

static int create_ring(struct gpuring_client *client, const struct gpuring_options *given,
                       uint32_t *slots)
{
    const uint32_t most_metadata = GPURING_MAX_METADATA - GR_CALL_RECORD_SIZE;
    struct gpuring_options options;
    int error = gr_struct_size_read(&options, sizeof options, given);

    if (error)
        return error;
    if (options.stages)
        return gr_fail(EINVAL, "a client's ring has no stage but its servers");
    if (options.metadata_size > most_metadata)
        return gr_fail(EINVAL, "metadata_size is %u, and the limit for a client is %u",
                       options.metadata_size, most_metadata);
    uint32_t metadata = options.metadata_size ? options.metadata_size : GPURING_DEFAULT_METADATA;
    options.struct_size = sizeof options;
    options.metadata_size =
        (metadata + METADATA_ALIGN - 1) / METADATA_ALIGN * METADATA_ALIGN + GR_CALL_RECORD_SIZE;
    options.stages = 1;
    *slots = options.slots = options.slots ? options.slots : GPURING_DEFAULT_CALLS;
    (void)snprintf(client->ring_name, sizeof client->ring_name, GR_CALL_RING_PREFIX "%s.%0*" PRIx64,
                   client->calls.server, GR_CALL_ID_DIGITS, gr_random());
    /* Where only owners may remove, as in /dev/shm, another user's server that leaves last must
     * leave an earlier client's directory behind. Listing clears those away. */
    if (options.unix_group)
        gpuring_list(ignore_name, NULL);
    return gpuring_create(client->ring_name, &options, &client->ring);
}

static int start(struct gpuring_client *client, const char *name,
                 const struct gpuring_client_options *given)
{
    struct gpuring_client_options options;
    uint32_t slots = 0;
    int error = gr_call_check_name(name);

    if (!error)
        error = gr_struct_size_read(&options, sizeof options, given);
    if (!error && options.reserved)
        error = gr_fail(EINVAL, "a reserved field is set that this library does not know");
    if (error)
        return error;
    memcpy(client->calls.server, name, strlen(name));
    error = create_ring(client, options.ring, &slots);

    /* The other half of the slots leaves room for observers. */
    struct gpuring_producer_options writer = {sizeof writer, .max_holds = (slots + 1) / 2};
    struct gpuring_consumer_options reader = {sizeof reader, .flags = GPURING_TELL_LOSSES,
                                              .max_holds = slots, .spin_ns = options.spin_ns};
    if (!error)
        error = gpuring_consumer_new(client->ring, &reader, &client->calls.consumer);
    return error ? error : gpuring_producer_new(client->ring, &writer, &client->producer);
}

int gpuring_client_new(const char *name, const struct gpuring_client_options *options,
                       struct gpuring_client **client)
{
    struct gr_message_copy message;

    if (!client)
        return gr_fail(EINVAL, "the pointer for the result is NULL");
    struct gpuring_client *made = *client = malloc(sizeof *made);
    if (!made)
        return gr_fail(ENOMEM, "out of memory");
    *made = (struct gpuring_client){
        .generation = gr_process_generation,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .calls.deserted_at = GR_NEVER,
        .fd = GR_CALLS_FD_UNOPENED,
    };
    TAILQ_INIT(&made->calls.list);
    int cancel_state = gr_cancel_disable();
    int error = start(made, name, options);
    gr_cancel_restore(cancel_state);
    if (error) {
        gr_error_save(&message);
        gpuring_client_free(made);
        gr_error_restore(&message);
        *client = NULL;
    }
    return error;
}

void gpuring_client_free(struct gpuring_client *client)
{
    if (!client || client->generation != gr_process_generation)
        return;
    int cancel_state = gr_cancel_disable();
    for (struct gr_call *call; (call = gr_calls_find(&client->calls, 0));)
        gr_calls_abandon(&client->calls, call);
    gr_calls_fd_close(&client->fd);
    gpuring_producer_free(client->producer);
    gpuring_consumer_free(client->calls.consumer);
    gpuring_close(client->ring);
    gr_cancel_restore(cancel_state);
    pthread_cond_destroy(&client->changed);
    pthread_mutex_destroy(&client->lock);
    free(client);
}

/* == Waiting, with the lock held == */

static int64_t time_left(int64_t deadline)
{
    return deadline == GR_NEVER ? GPURING_FOREVER : gr_later(deadline - gr_now(), 0);
}

static int wait_for_other_thread(struct gpuring_client *client, int64_t deadline)
{
    struct timespec until = gr_timespec(deadline);

    gr_calls_fd_update(&client->fd, &client->calls);
    if (deadline == GR_NEVER)
        return -pthread_cond_wait(&client->changed, &client->lock);
    return -pthread_cond_clockwait(&client->changed, &client->lock, CLOCK_MONOTONIC, &until);
}

/* Gives 0 if calls may have ended. */
static int read_once(struct gpuring_client *client, int64_t deadline)
{
    struct gpuring_frame *frame;

    if (client->is_reading)
        return wait_for_other_thread(client, deadline);
    client->is_reading = true;
    deadline = gr_earlier(deadline, client->calls.deserted_at);
    gr_calls_fd_update(&client->fd, &client->calls);
    pthread_mutex_unlock(&client->lock);
    int result =
        gpuring_acquire(client->calls.consumer, GPURING_NO_STREAM, time_left(deadline), &frame);
    pthread_mutex_lock(&client->lock);
    client->is_reading = false;
    pthread_cond_broadcast(&client->changed);
    return gr_calls_note(&client->calls, result, frame);
}

/* A failure here shows in the next wait for a reply. */
static void catch_up(struct gpuring_client *client)
{
    while (!client->is_reading && read_once(client, 0) == 0) {
    }
}

static int timed_out(const struct gpuring_client *client, const struct gpuring_stall *stall)
{
    if (stall->cause == GPURING_STALL_ABSENT_STAGE)
        return gr_fail(ETIMEDOUT,
                       "timed out: no server '%s' has joined this client. One needs the same "
                       "GPURING_DIR, and the same user or the client's Unix group",
                       client->calls.server);
    return gr_fail(ETIMEDOUT, "the call to '%s' timed out %s", client->calls.server, stall->text);
}

/* == Requests == */

static int reserve_once(struct gpuring_client *client, uint64_t size, int64_t deadline,
                        struct gpuring_frame **request)
{
    if (client->is_reserving)
        return wait_for_other_thread(client, deadline);
    client->is_reserving = true;
    gr_calls_fd_update(&client->fd, &client->calls);
    pthread_mutex_unlock(&client->lock);
    int result = gpuring_reserve_size(client->producer, size, time_left(deadline), request);
    pthread_mutex_lock(&client->lock);
    client->is_reserving = false;
    pthread_cond_broadcast(&client->changed);
    return result;
}

static int reserve(struct gpuring_client *client, uint64_t size, int64_t timeout_ns,
                   struct gpuring_frame **request)
{
    struct gpuring_stall stall = {.struct_size = sizeof stall};
    int64_t deadline = gr_time_after(gr_now(), timeout_ns);

    for (int64_t look = 0;; look = gr_earlier(gr_later(2 * look, SHORTEST_LOOK), LONGEST_LOOK)) {
        catch_up(client);
        /* Another thread's first try never waits, so it is worth waiting for. */
        int64_t wait = client->is_reserving ? gr_later(look, SHORTEST_LOOK) : look;
        int result = reserve_once(client, size, gr_earlier(deadline, gr_now() + wait), request);
        if (*request || (result && result != -ETIMEDOUT))
            return result;
        if (result == 0)
            continue;
        gpuring_consumer_stall(client->calls.consumer, &stall);
        if (stall.cause == GPURING_STALL_OWN_HOLDS)
            return gr_fail_quickly(ENOBUFS, "replies have every slot: receive and release some, or "
                                            "give the client more slots");
        if (timeout_ns == 0)
            return gr_fail_quickly(ETIMEDOUT, "no slot is free");
        if (gr_now() >= deadline) {
            gpuring_producer_stall(client->producer, &stall);
            return timed_out(client, &stall);
        }
    }
}

int gpuring_client_reserve(struct gpuring_client *client, uint64_t size, int64_t timeout_ns,
                           struct gpuring_frame **request)
{
    if (!request)
        return gr_fail(EINVAL, "the pointer for the result is NULL");
    *request = NULL;
    int error = check_handle(client);
    if (error)
        return error;
    int cancel_state = lock(client);
    error = reserve(client, size, timeout_ns, request);
    unlock(client, cancel_state);
    if (*request)
        gr_call_record_hide(*request);
    return error;
}

static int check_request(const struct gpuring_client *client, const struct gpuring_frame *request)
{
    struct gpuring_part part = {.struct_size = sizeof part};
    const char *ring = gpuring_frame_ring_name(request);

    if (!ring || strcmp(ring, client->ring_name) != 0 || request->id.ring)
        return gr_fail(EINVAL, "this frame is not a request that the client has reserved");
    if (request->metadata_used > request->metadata_capacity)
        return gr_fail(EINVAL, "the metadata has %" PRIu64 " bytes, and there is room for %u",
                       request->metadata_used, request->metadata_capacity);
    for (uint32_t index = 0; index < request->parts && !gpuring_get_part(request, index, &part);
         index++)
        if (strncmp(part.name, GR_REPLY_PREFIX, strlen(GR_REPLY_PREFIX)) == 0)
            return gr_fail(EINVAL, "a request cannot have the part '%s': '%s' is for replies",
                           part.name, GR_REPLY_PREFIX);
    return 0;
}

/* Not a count of our own, which a request given to gpuring_publish() would put out of step. */
static uint64_t next_number(const struct gpuring_client *client)
{
    struct gpuring_frame_id last;

    return gpuring_producer_last_id(client->producer, &last) ? 1 : last.sequence + 2;
}

int gpuring_client_send(struct gpuring_client *client, struct gpuring_frame *request,
                        gpuring_stream stream, uint64_t *call)
{
    int error = call ? check_handle(client) : gr_fail(EINVAL, "the pointer for the result is NULL");

    if (!error)
        error = check_request(client, request);
    if (error)
        return error;
    struct gr_call *sent = calloc(1, sizeof *sent);
    if (!sent)
        return gpuring_cancel(request, stream) == -EINVAL ? -EINVAL
                                                          : gr_fail(ENOMEM, "out of memory");
    int cancel_state = lock(client);
    catch_up(client); /* a server that went earlier is no news for this call */
    sent->number = next_number(client);
    sent->record = gr_call_record_start(request, sent->number);
    error = gpuring_publish(request, stream);
    if (error) {
        free(sent);
    } else {
        TAILQ_INSERT_TAIL(&client->calls.list, sent, link);
        *call = sent->number;
    }
    unlock(client, cancel_state);
    return error;
}

/* == Replies == */

static int receive(struct gpuring_client *client, uint64_t *number, int64_t timeout_ns,
                   struct gpuring_frame **reply)
{
    struct gpuring_stall stall = {.struct_size = sizeof stall};
    int64_t deadline = gr_time_after(gr_now(), timeout_ns);
    int error = 0;

    /* Another thread may take or abandon the call during each wait. */
    for (;; error = read_once(client, deadline)) {
        struct gr_call *call = gr_calls_find(&client->calls, *number);
        if (!call) {
            catch_up(client); /* so that the descriptor goes quiet */
            return gr_fail_quickly(ENOENT, "no such call is under way");
        }
        if (call->state != GR_CALL_SENT || error)
            *number = call->number;
        if (call->state != GR_CALL_SENT)
            return gr_calls_take(&client->calls, call, reply);
        if (error)
            break;
    }
    if (error != -ETIMEDOUT)
        return error;
    if (timeout_ns == 0)
        return gr_fail_quickly(ETIMEDOUT, "the reply is not ready");
    gpuring_consumer_stall(client->calls.consumer, &stall);
    return timed_out(client, &stall);
}

int gpuring_client_receive(struct gpuring_client *client, uint64_t *call, int64_t timeout_ns,
                           struct gpuring_frame **reply)
{
    if (!call || !reply)
        return gr_fail(EINVAL, "the pointer for the call or the result is NULL");
    *reply = NULL;
    int error = check_handle(client);
    if (error)
        return error;
    int cancel_state = lock(client);
    error = receive(client, call, timeout_ns, reply);
    unlock(client, cancel_state);
    return error;
}

void gpuring_client_abandon(struct gpuring_client *client, uint64_t call)
{
    if (!client || client->generation != gr_process_generation || !call)
        return;
    int cancel_state = lock(client);
    struct gr_call *found = gr_calls_find(&client->calls, call);
    if (found)
        gr_calls_abandon(&client->calls, found);
    unlock(client, cancel_state);
}

int gpuring_client_call(struct gpuring_client *client, struct gpuring_frame *request,
                        gpuring_stream stream, int64_t timeout_ns, struct gpuring_frame **reply)
{
    uint64_t call = 0;

    if (!reply)
        return gr_fail(EINVAL, "the pointer for the result is NULL");
    *reply = NULL;
    int error = gpuring_client_send(client, request, stream, &call);
    if (!error)
        error = gpuring_client_receive(client, &call, timeout_ns, reply);
    if (error)
        gpuring_client_abandon(client, call);
    return error;
}

int gpuring_client_ring(struct gpuring_client *client, struct gpuring **ring)
{
    int error = check_handle(client);

    return error ? error : gpuring_consumer_ring(client->calls.consumer, ring);
}

void gpuring_client_interrupt(struct gpuring_client *client, int on)
{
    if (!client || client->generation != gr_process_generation)
        return;
    gpuring_producer_interrupt(client->producer, on);
    gpuring_consumer_interrupt(client->calls.consumer, on);
}

int gpuring_client_fd(struct gpuring_client *client)
{
    int error = check_handle(client);

    if (error)
        return error;
    int cancel_state = lock(client);
    error = gr_calls_fd_open(&client->fd, &client->calls);
    unlock(client, cancel_state);
    return error ? error : client->fd.epoll;
}
