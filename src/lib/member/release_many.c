/* Releasing a batch of frames. Their fences go to the driver in one call. */
#include "member/release_many.h"

#include "base/clock.h"
#include "member/acquire.h"
#include "member/context_check.h"
#include "member/hold.h"
#include "member/share.h"
#include "protocol/fence.h"

static struct gr_hold *hold_of(struct gpuring_frame *frame)
{
    return (struct gr_hold *)frame;
}

static int check_one(struct gpuring_frame *frame, gpuring_stream stream)
{
    struct gr_hold *hold;
    int error = gr_hold_of(frame, &hold);

    if (error)
        return error;
    if (hold->member->role == GPURING_PRODUCER || hold->member->role == GPURING_STAGE)
        return gr_fail(EINVAL, "only readers release many frames at once, not producers or stages");
    return gr_ring_check_stream(hold->member->ring, &stream);
}

/* Each frame looks given back while the rest are checked, so one that is listed twice is refused.
 * The stores are relaxed, because only this thread may use the frames. */
int gr_release_many_check(struct gpuring_frame *const *frames, size_t count, gpuring_stream stream)
{
    size_t checked = 0;
    int error = 0;

    for (; checked < count && !(error = check_one(frames[checked], stream)); checked++)
        atomic_store_explicit(&hold_of(frames[checked])->held, false, memory_order_relaxed);
    while (checked-- > 0)
        atomic_store_explicit(&hold_of(frames[checked])->held, true, memory_order_relaxed);
    return error;
}

/* How many frames, from the first, can share a call. */
static size_t run_length(struct gpuring_frame *const *frames, size_t count)
{
    size_t length = 0;

    for (; length < count && length < GR_MOST_SIGNALS; length++) {
        const struct gr_member *member = hold_of(frames[length])->member;
        if (!member->ring->fences.host || hold_of(frames[length])->is_driven ||
            atomic_load(&member->failed)) /* partner: fail_all_in() */
            break;
    }
    return length;
}

static int queue_fences(struct gpuring_frame *const *frames, size_t count, gpuring_stream stream)
{
    struct gr_gpu *gpu = &hold_of(frames[0])->member->ring->gpu;
    bool after_all = stream == GPURING_ALL_STREAMS;
    struct gr_signals signals;
    int error = after_all ? gr_stream_chain(gpu, stream, gpu->follower) : gr_stream_check(stream);

    if (error)
        return error;
    signals.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct gr_hold *hold = hold_of(frames[i]);
        const struct gr_member *member = hold->member;
        hold->fence = gr_fence_issue(member->control, hold->take.slot, member->id);
        gr_signals_add(&signals, &member->ring->fences, hold->take.slot, member->id, hold->fence);
    }
    error = gr_signals_queue(&signals, after_all ? gpu->follower : stream);
    for (size_t i = 0; error && i < count; i++) {
        const struct gr_hold *hold = hold_of(frames[i]);
        gr_fence_signal(hold->member->control, hold->take.slot, hold->member->id, hold->fence);
    }
    return error;
}

static void keep(struct gpuring_frame *const *frames, size_t count)
{
    for (size_t i = 0; i < count; i++)
        gr_hold_keep(hold_of(frames[i]));
}

/* Gives false, and leaves the frames held, if one has other users or the driver refuses the call.
 */
static bool release_together(struct gpuring_frame *const *frames, size_t count,
                             gpuring_stream stream)
{
    for (size_t i = 0; i < count; i++) {
        if (!gr_hold_unshare_if_alone(hold_of(frames[i]))) {
            keep(frames, i);
            return false;
        }
    }
    int entered = gr_context_enter(&hold_of(frames[0])->member->ring->gpu);
    int error = entered < 0 ? entered : queue_fences(frames, count, stream);

    gr_context_leave(entered);
    if (error) {
        keep(frames, count);
        return false;
    }
    gr_context_check_expect_fence();
    int64_t now = gr_now();
    for (size_t i = 0; i < count; i++)
        gr_give_back_ordered(hold_of(frames[i]), now);
    return true;
}

/* A stream that will be refused is refused here, before any frame has gone. */
static int check_stream(struct gpuring_frame *const *frames, size_t count, gpuring_stream stream)
{
    struct gr_member *first = NULL;

    for (size_t i = 0; i < count && stream != GPURING_NO_STREAM; i++) {
        struct gr_member *member = hold_of(frames[i])->member;
        if (!gr_ring_has_cuda(member->ring))
            continue;
        first = first ? first : member;
        if (member->ring->gpu.context != first->ring->gpu.context)
            return gr_fail(
                EINVAL,
                "the frames are in different CUDA contexts: release each context's together");
    }
    if (!first || first == hold_of(frames[0])->member)
        return 0; /* releasing the first frame will tell */
    int entered = gr_context_enter(&first->ring->gpu);
    int error = entered < 0 ? 0 : gr_stream_check(stream);
    gr_context_leave(entered);
    return error && (error == -EINVAL || gr_context_check_after_error(first) == -EINVAL) ? -EINVAL
                                                                                         : 0;
}

int gpuring_release_many(struct gpuring_frame *const *frames, size_t count, gpuring_stream stream)
{
    int error = count && !frames ? gr_fail(EINVAL, "frames is NULL")
                                 : gr_release_many_check(frames, count, stream);

    if (!error)
        error = check_stream(frames, count, stream);
    if (error)
        return error;
    for (size_t done = 0; done < count;) {
        size_t length = stream == GPURING_NO_STREAM ? 0 : run_length(frames + done, count - done);
        if (length > 1 && release_together(frames + done, length, stream)) {
            done += length;
            continue;
        }
        /* One by one, which also finds out what is wrong. */
        for (size_t end = done + (length ? length : 1); done < end; done++) {
            int result = gr_give_back(hold_of(frames[done]), stream, GR_QUEUED);
            if (result == -EINVAL)
                return result;
            error = error ? error : result;
        }
    }
    return error;
}
