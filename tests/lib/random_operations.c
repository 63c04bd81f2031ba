/* Members of every kind act at random, and each result is compared with a plain model of the
 * rules. Every step waits for its GPU work, so only one result is right. */
#include "harness/harness.h"

#define SEATS 12
#define MAX_HOLDS 3
#define GROUPS 2
#define STAGES 2
#define MAX_SLOTS 40
#define NONE (-1L)

struct member {
    void *handle;
    uint32_t role, max_holds, holds;
    uint32_t passes;      /* stages before it */
    long *cursor, own;    /* its next frame */
    uint64_t passed, got; /* since its last frame, and in all */
    struct gpuring_frame *held[MAX_HOLDS];
};

static struct model {
    uint64_t seed;
    uint32_t slots, stages;
    long head, group_cursor[GROUPS], stage_cursor[STAGES];
    bool group_has_formed[GROUPS];
    long frame_in[MAX_SLOTS];
    int holders[MAX_SLOTS];
    struct {
        uint32_t slot, passes;
        bool dropped;
    } frames[MAX_FRAMES];
    struct member seats[SEATS];
} model;

static uint32_t below(uint32_t limit)
{
    return random_below(&model.seed, limit);
}

static bool samples(uint32_t role)
{
    return role == GPURING_LOSSY || role == GPURING_LATEST;
}

static bool is_present(long frame)
{
    return model.frame_in[model.frames[frame].slot] == frame && !model.frames[frame].dropped;
}

static long newest_finished(long floor)
{
    for (long frame = model.head - 1; frame >= floor; frame--)
        if (is_present(frame) && model.frames[frame].passes == model.stages)
            return frame;
    return NONE;
}

static bool is_free(uint32_t slot)
{
    long frame = model.frame_in[slot];
    bool needed = false;

    for (uint32_t stage = 0; stage < model.stages; stage++)
        needed |= frame >= model.stage_cursor[stage];
    for (struct member *it = model.seats; it < model.seats + SEATS; it++)
        needed |= it->handle && it->role != GPURING_PRODUCER && !samples(it->role) &&
                  frame >= *it->cursor;
    return !model.holders[slot] && !needed;
}

static void join(struct member *seat, uint32_t role)
{
    uint32_t group = below(GROUPS), stage = below(STAGES), sampled = 0, reserved = 0;
    bool group_exists = false;
    int result;

    if (role == GPURING_STAGE && stage >= model.stages)
        return;
    *seat = (struct member){.role = role, .max_holds = 1 + below(MAX_HOLDS), .own = model.head};
    for (struct member *it = model.seats; it < model.seats + SEATS; it++) {
        sampled += samples(it->role) ? it->max_holds : 0;
        reserved += it->role == GPURING_PRODUCER ? it->max_holds : 0;
        group_exists |= it->cursor == &model.group_cursor[group];
    }
    result = role == GPURING_PRODUCER
                 ? try_producer(.max_holds = seat->max_holds)
                 : try_consumer(.role = role, .max_holds = seat->max_holds,
                                .stage = role == GPURING_STAGE ? stage : 0,
                                .group = role == GPURING_WORKER ? text("%u", group) : NULL);
    ck_assert_int_eq(result, sampled && sampled + reserved + 1 > model.slots ? -ENOSPC : 0);
    if (result) {
        *seat = (struct member){0};
        return;
    }
    seat->handle = role == GPURING_PRODUCER ? (void *)me.producer : me.consumer;
    seat->passes = role == GPURING_STAGE ? stage : model.stages;
    seat->cursor = role == GPURING_STAGE    ? &model.stage_cursor[stage]
                   : role == GPURING_WORKER ? &model.group_cursor[group]
                                            : &seat->own;
    if (role == GPURING_WORKER && !group_exists) {
        seat->passed = model.group_has_formed[group] ? model.head - *seat->cursor : 0;
        *seat->cursor = model.head;
        model.group_has_formed[group] = true;
    }
}

/* Gives true if it got a slot. */
static bool check_reserve(struct member *member)
{
    int result = try_reserve(member->handle, 0);
    long oldest_sampled = model.head;
    bool has_samplers = false;

    for (struct member *it = model.seats; it < model.seats + SEATS; it++)
        if (samples(it->role)) {
            has_samplers = true;
            oldest_sampled = *it->cursor < oldest_sampled ? *it->cursor : oldest_sampled;
        }
    if (result == 0) {
        ck_assert(is_free(me.frame->slot));
        ck_assert(model.frame_in[me.frame->slot] == NONE ||
                  model.frame_in[me.frame->slot] != newest_finished(oldest_sampled));
        model.frame_in[me.frame->slot] = NONE;
        return true;
    }
    FAILS(result, -ETIMEDOUT);
    for (uint32_t slot = 0; slot < model.slots; slot++)
        ck_assert(!is_free(slot) || (has_samplers && model.frame_in[slot] == newest_finished(0)));
    return false;
}

static bool check_acquire(struct member *member)
{
    long frame = member->role == GPURING_LATEST ? newest_finished(*member->cursor) : NONE;
    int result = try_acquire(member->handle, 0);

    if (frame == NONE)
        for (frame = *member->cursor; frame < model.head && !is_present(frame);)
            frame++;
    member->passed += frame - *member->cursor;
    *member->cursor = frame;
    if (frame == model.head || model.frames[frame].passes != member->passes) {
        FAILS(result, -ETIMEDOUT);
        return false;
    }
    OK(result);
    ck_assert_uint_eq(me.frame->sequence, frame);
    ck_assert_uint_eq(me.frame->slot, model.frames[frame].slot);
    ck_assert_uint_eq(me.frame->skipped, member->passed);
    member->passed = 0;
    member->got++;
    ++*member->cursor;
    return true;
}

static void give_back(struct member *member, uint32_t index)
{
    struct gpuring_frame *frame = member->held[index];
    bool writes = member->role >= GPURING_STAGE, cancels = writes && below(5) == 0;

    member->held[index] = member->held[--member->holds];
    model.holders[frame->slot]--;
    if (member->role == GPURING_STAGE) {
        model.frames[frame->sequence].passes++;
        model.frames[frame->sequence].dropped = cancels;
    }
    if (cancels) {
        OK(gpuring_cancel(frame, stream(WRITING)));
    } else if (member->role == GPURING_PRODUCER) {
        model.frames[model.head].slot = frame->slot;
        model.frame_in[frame->slot] = model.head++;
        publish(frame);
    } else {
        (writes ? pass_on : release)(frame);
    }
    settle();
}

static void depart(struct member *member)
{
    while (member->holds > 0)
        give_back(member, 0);
    if (member->role < GPURING_WORKER) {
        struct gpuring_member_info info = consumer_info(member->handle);

        ck_assert_uint_eq(info.next, member->own);
        ck_assert_uint_eq(info.received, member->got);
        ck_assert_uint_eq(info.received + info.skipped, info.next - info.first);
    }
    leave(member->handle);
    *member = (struct member){0};
}

static void take_a_step(struct member *member)
{
    bool stays = member == model.seats; /* a producer, so that the stream never ends */

    if (!member->handle) {
        join(member, stays ? GPURING_PRODUCER : below(GPURING_PRODUCER + 1));
    } else if (!stays && below(40) == 0) {
        depart(member);
    } else if (member->holds > below(member->max_holds)) {
        give_back(member, below(member->holds));
    } else if ((member->role == GPURING_PRODUCER ? check_reserve : check_acquire)(member)) {
        member->held[member->holds++] = me.frame;
        model.holders[me.frame->slot]++;
    }
}

TEST_EACH(the_ring_does_what_the_model_does, ANYWHERE, 12)
{
    model = (struct model){.seed = _i, .stages = _i % 3};
    model.slots = (uint32_t[]){3, 5, 8, MAX_SLOTS}[_i / 3];
    for (uint32_t slot = 0; slot < model.slots; slot++)
        model.frame_in[slot] = NONE;
    create(.slots = model.slots, .stages = model.stages, .slot_size = 64);

    for (int step = 0; model.head < (backend == ON_HOST ? 1000 : SCALED(100, 10)); step++) {
        ck_assert_int_lt(step, 1000000);
        take_a_step(&model.seats[step ? below(SEATS) : 0]);
    }
    for (struct member *it = model.seats; it < model.seats + SEATS; it++)
        if (it->handle)
            depart(it);
    ck_assert_uint_eq(ring_status().published, model.head);
}
