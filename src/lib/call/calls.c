#include "call/calls.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"

/* A server that is running may have yet to join this client when another goes. */
#define TIME_FOR_NEXT_SERVER (250 * GR_MS)

struct gr_call *gr_calls_find(struct gr_calls *calls, uint64_t number)
{
    struct gr_call *call = TAILQ_FIRST(&calls->list);

    while (call && number && call->number != number)
        call = TAILQ_NEXT(call, link);
    return call;
}

static void withdraw(struct gr_calls *calls, struct gr_call *call)
{
    if (call->number > calls->newest_withdrawn)
        calls->newest_withdrawn = call->number;
    atomic_store(&call->record->abandoned, call->number); /* partner: is_wanted() in server.c */
}

/* A server may be stuck on a call that nobody wants, and later replies must not wait behind it. */
static void skip_withdrawn(struct gr_calls *calls)
{
    uint64_t through = calls->newest_withdrawn;
    const struct gr_call *call = TAILQ_FIRST(&calls->list);

    if (through == calls->skipped_through)
        return;
    while (call && call->state != GR_CALL_SENT)
        call = TAILQ_NEXT(call, link);
    if (call && call->number <= through)
        through = call->number - 1;
    if (through > calls->skipped_through)
        gpuring_consumer_skip_to(calls->consumer, calls->skipped_through = through);
}

static void end_through(struct gr_calls *calls, uint64_t last, enum gr_call_state state)
{
    for (struct gr_call *call = TAILQ_FIRST(&calls->list); call; call = TAILQ_NEXT(call, link)) {
        if (call->state != GR_CALL_SENT || call->number > last)
            continue;
        withdraw(calls, call);
        call->state = state;
    }
}

/* A gap has counts, and no order. If a death made any of it, that is the news for all its calls. */
static void note_gap(struct gr_calls *calls, const struct gpuring_frame *after)
{
    struct gpuring_member_info info = {.struct_size = sizeof info};

    gpuring_consumer_info(calls->consumer, &info);
    end_through(calls, after ? after->sequence : info.next,
                info.lost > calls->lost ? GR_CALL_LOST : GR_CALL_CANCELLED);
    calls->lost = info.lost;
}

static void note_answer(struct gr_calls *calls, struct gpuring_frame *frame)
{
    if (frame->lost || frame->skipped)
        note_gap(calls, frame);
    struct gr_call *call = gr_calls_find(calls, frame->sequence + 1);
    if (call && call->state == GR_CALL_SENT) {
        call->state = GR_CALL_ANSWERED;
        call->frame = frame;
    } else {
        gpuring_release(frame, GPURING_NO_STREAM);
    }
}

static void note_desertion(struct gr_calls *calls)
{
    for (struct gr_call *call = TAILQ_FIRST(&calls->list); call; call = TAILQ_NEXT(call, link)) {
        if (call->state != GR_CALL_SENT)
            continue;
        calls->deserted_through = call->number;
        calls->deserted_at = gr_earlier(calls->deserted_at, gr_now() + TIME_FOR_NEXT_SERVER);
    }
}

static void end_if_still_deserted(struct gr_calls *calls)
{
    struct gpuring_stall stall = {.struct_size = sizeof stall};

    gpuring_consumer_stall(calls->consumer, &stall);
    if (stall.cause == GPURING_STALL_ABSENT_STAGE)
        end_through(calls, calls->deserted_through, GR_CALL_DESERTED);
    calls->deserted_at = GR_NEVER;
}

int gr_calls_note(struct gr_calls *calls, int result, struct gpuring_frame *frame)
{
    if (result == 0)
        note_answer(calls, frame);
    else if (result == -ENOMSG)
        note_gap(calls, NULL);
    else if (result == -ENOLINK)
        note_desertion(calls);
    else if (result == -ETIMEDOUT && calls->deserted_at != GR_NEVER &&
             gr_now() >= calls->deserted_at)
        end_if_still_deserted(calls);
    else
        return result;
    skip_withdrawn(calls);
    return 0;
}

static int open_reply(const struct gr_call *call)
{
    struct gpuring_frame *frame = call->frame;
    const struct gr_call_record *record =
        gr_call_record_hide(frame) ? gr_call_record_of(frame) : NULL;

    if (!record || record->number != call->number)
        return gr_fail(EPROTO, "another producer has published to this client's ring");
    if (record->has_failed)
        return gr_fail(EREMOTEIO, "%.*s", GPURING_ERROR_SIZE - 1, record->message);
    if (frame->metadata_used > frame->metadata_capacity)
        return gr_fail(EREMOTEIO, "the server's reply has more metadata than it had room for");
    int error = gpuring_select_parts(frame, GR_REPLY_PREFIX);
    if (record->is_bytes)
        frame->desc = (struct gpuring_desc){.content = GPURING_BYTES};
    return error;
}

static int outcome_of(const struct gr_calls *calls, const struct gr_call *call)
{
    switch (call->state) {
    case GR_CALL_ANSWERED:
        return open_reply(call);
    case GR_CALL_LOST:
        return gr_fail(EOWNERDEAD, "server '%s' died before it had replied", calls->server);
    case GR_CALL_DESERTED:
        return gr_fail(EOWNERDEAD, "server '%s' died or left before it took the request",
                       calls->server);
    default:
        return gr_fail(EREMOTEIO, "server '%s' dropped the request with no reply", calls->server);
    }
}

int gr_calls_take(struct gr_calls *calls, struct gr_call *call, struct gpuring_frame **reply)
{
    int error = outcome_of(calls, call);

    if (!error) {
        *reply = call->frame;
        call->frame = NULL;
    }
    gr_calls_abandon(calls, call);
    return error;
}

void gr_calls_abandon(struct gr_calls *calls, struct gr_call *call)
{
    if (call->state == GR_CALL_SENT)
        withdraw(calls, call);
    if (call->frame)
        gpuring_release(call->frame, GPURING_NO_STREAM);
    TAILQ_REMOVE(&calls->list, call, link);
    free(call);
    skip_withdrawn(calls);
}
