/* A server's public calls. It is a set of events, which is the stage of each client's ring. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/fork_safe.h"
#include "base/struct_size.h"
#include "call/call_record.h"
#include "gpuring_set.h"

/* A client on the GPU needs two context switches between a reply and its next request. */
#define GPU_SPIN GR_MS
#define HOST_SPIN (20 * GR_US)

struct gpuring_server {
    unsigned generation;
    struct gpuring_set *set;
    int64_t spin_ns;
    int64_t usual_spin_ns; /* for the last request's kind of memory */
    int64_t last_wait_ns;
    int error; /* which cut a batch short, for the next call */
    struct gr_message_copy message;
};

static int check_handle(const struct gpuring_server *server)
{
    if (!server)
        return gr_fail(EINVAL, "the server is NULL");
    if (server->generation != gr_process_generation)
        return gr_fail(ECHILD, "this server is from before a fork: make it again here");
    return 0;
}

/* The id has a fixed length, so no server's pattern matches the clients of a longer name. */
static void write_pattern(char *pattern, const char *name)
{
    pattern = stpcpy(pattern, GR_CALL_RING_PREFIX);
    for (; *name; name++) {
        if (strchr("*?[\\", *name))
            *pattern++ = '\\';
        *pattern++ = *name;
    }
    *pattern++ = '.';
    memset(pattern, '?', GR_CALL_ID_DIGITS);
    pattern[GR_CALL_ID_DIGITS] = '\0';
}

int gpuring_server_new(const char *name, const struct gpuring_server_options *options,
                       struct gpuring_server **server)
{
    struct gpuring_server_options known;
    char pattern[GPURING_MAX_NAME + 1];

    if (!server)
        return gr_fail(EINVAL, "the pointer for the result is NULL");
    *server = NULL;
    int error = gr_call_check_name(name);
    if (!error)
        error = gr_struct_size_read(&known, sizeof known, options);
    if (!error && known.ring_flags & GPURING_OBSERVE)
        error = gr_fail(EINVAL, "a server writes replies: not GPURING_OBSERVE");
    if (error)
        return error;
    struct gpuring_server *made = calloc(1, sizeof *made);
    if (!made)
        return gr_fail(ENOMEM, "out of memory");
    made->generation = gr_process_generation;
    made->spin_ns = known.spin_ns == GPURING_FOREVER ? GR_NEVER : known.spin_ns;

    struct gpuring_consumer_options stage = {sizeof stage, GPURING_STAGE, GPURING_FIT_HOLDS,
                                             .max_holds = GPURING_MAX_SLOTS};
    /* A client never comes back to its ring. */
    struct gpuring_set_options set = {sizeof set, GPURING_SET_EVENTS, known.ring_flags,
                                      .linger_ns = 1, .reader = &stage};
    write_pattern(pattern, name);
    error = gpuring_set_new((const char *[]){pattern}, 1, &set, &made->set);
    if (error)
        free(made);
    else
        *server = made;
    return error;
}

void gpuring_server_free(struct gpuring_server *server)
{
    if (!server || server->generation != gr_process_generation)
        return;
    gpuring_set_free(server->set);
    free(server);
}

/* == Taking requests == */

/* Whether a frame is a request that anyone still waits for. */
static bool is_wanted(const struct gpuring_event *event)
{
    struct gpuring_member_info client = {.struct_size = sizeof client};
    struct gpuring_frame *frame = event->frame;
    struct gr_call_record *record = gr_call_record_hide(frame) ? gr_call_record_of(frame) : NULL;

    /* Partner: withdraw() in calls.c. */
    return record && record->number == frame->sequence + 1 &&
           atomic_load(&record->abandoned) != record->number &&
           frame->metadata_used <= frame->metadata_capacity &&
           gpuring_get_member(event->ring, frame->producer, &client) == 0 &&
           client.role == GPURING_PRODUCER && !client.leaving;
}

static int64_t usual_spin(struct gpuring *ring)
{
    struct gpuring_memory memory = {.struct_size = sizeof memory};

    gpuring_describe_memory(ring, &memory);
    return memory.kind == GPURING_MEMORY_DEVICE ? GPU_SPIN : HOST_SPIN;
}

/* Polls until spin_until, and then sleeps until the deadline. */
static int next_request(struct gpuring_server *server, int64_t spin_until, int64_t deadline,
                        struct gpuring_frame **request)
{
    for (;;) {
        struct gpuring_event event = {.struct_size = sizeof event};
        int64_t now = gr_now();
        bool spins = now < gr_earlier(spin_until, deadline);
        int64_t left = deadline == GR_NEVER ? GPURING_FOREVER : gr_later(deadline - now, 0);
        int error = gpuring_set_next(server->set, spins ? 0 : left, &event);

        if (error == -ETIMEDOUT && spins)
            continue;
        if (error == -ENOSPC)
            return gr_fail(ENXIO, "a client must wait: %s", gpuring_error());
        if (error)
            return error;
        /* One that does not answer is stopped, and is joined when it goes on. */
        if (event.kind == GPURING_EVENT_FAILED && event.error != -ETIMEDOUT)
            return gr_fail(ENXIO, "cannot serve '%s': %s", event.name, gpuring_error());
        if (event.frame && is_wanted(&event)) {
            server->usual_spin_ns = usual_spin(event.ring);
            *request = event.frame;
            return 0;
        }
        if (event.frame)
            gpuring_cancel(event.frame, GPURING_NO_STREAM);
    }
}

static int first_request(struct gpuring_server *server, int64_t timeout_ns,
                         struct gpuring_frame **request)
{
    int64_t began = gr_now(), spin = gr_later(server->spin_ns, 0);

    if (server->spin_ns == 0 && server->last_wait_ns <= server->usual_spin_ns)
        spin = server->usual_spin_ns;
    int error =
        next_request(server, gr_time_after(began, spin), gr_time_after(began, timeout_ns), request);
    server->last_wait_ns = gr_now() - began;
    if (error != -ETIMEDOUT)
        return error;
    return gr_fail_quickly(ETIMEDOUT,
                           timeout_ns ? "timed out waiting for a request" : "no request is ready");
}

static int fill(struct gpuring_server *server, int64_t fill_ns, struct gpuring_frame **requests,
                uint32_t max_requests)
{
    int64_t deadline = gr_time_after(gr_earlier(requests[0]->publish_time_ns, gr_now()), fill_ns);
    uint32_t count = 1;
    int error = 0;

    while (count < max_requests && !(error = next_request(server, 0, deadline, &requests[count])))
        count++;
    if (error && error != -ETIMEDOUT && error != -ECANCELED && error != -EINTR) {
        server->error = error;
        gr_error_save(&server->message);
    }
    return (int)count;
}

int gpuring_server_take(struct gpuring_server *server, int64_t fill_ns, int64_t timeout_ns,
                        struct gpuring_frame **requests, uint32_t max_requests)
{
    int result = check_handle(server);

    if (result)
        return result;
    if (!requests || !max_requests || max_requests > INT32_MAX)
        return gr_fail(EINVAL, "there must be room for 1 to %d requests", INT32_MAX);
    if (server->error) {
        result = server->error;
        server->error = 0;
        gr_error_restore(&server->message);
        return result;
    }
    int cancel_state = gr_cancel_disable();
    result = first_request(server, timeout_ns, requests);
    if (!result)
        result = fill(server, fill_ns, requests, max_requests);
    gr_cancel_restore(cancel_state);
    return result;
}

void gpuring_server_interrupt(struct gpuring_server *server, int on)
{
    if (server)
        gpuring_set_interrupt(server->set, on);
}

int gpuring_server_fd(struct gpuring_server *server)
{
    int error = check_handle(server);

    return error ? error : gpuring_set_fd(server->set);
}
