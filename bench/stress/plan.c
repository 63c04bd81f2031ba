#include "stress/plan.h"

#include "stress/process.h"
#include "stress/random.h"

#define METADATA_SIZE 100
#define CROWD 26
#define MANY_SLOTS 1024
#define FIRST_ROOM_BITS 11 /* the first frames of a ring that grows fit its first slots */

static struct member_spec *add_member(struct plan *plan, struct random *random, uint32_t role,
                                      int team)
{
    struct member_spec *spec = &plan->specs[plan->member_count++];
    bool may_be_early = !role_writes(role) && role != GPURING_LATEST;

    *spec = (struct member_spec){.role = role, .team = team};
    spec->max_holds = (uint32_t)between(random, 1, MAX_HOLDS);
    spec->spin_ns = one_in(random, 2) ? GPURING_NO_SPIN : 0;
    spec->polls = one_in(random, 4);
    if (may_be_early && one_in(random, 2))
        spec->flags |= GPURING_EARLY;
    if (!role_writes(role) && one_in(random, 4))
        spec->flags |= GPURING_START_NEWEST;
    return spec;
}

static void add_members(struct plan *plan, struct random *random, uint32_t role, int team,
                        uint64_t most)
{
    for (uint64_t count = between(random, 1, most); count > 0; count--)
        add_member(plan, random, role, team);
}

/* The fewest slots with which the library lets everyone in. */
static uint32_t fewest_slots(const struct plan *plan)
{
    uint32_t non_blocking = 0, reserved = 0;

    for (const struct member_spec *spec = plan->specs; spec < plan->specs + plan->member_count;
         spec++)
        if (spec->role == GPURING_PRODUCER)
            reserved += spec->max_holds;
        else if (role_is_non_blocking(spec->role))
            non_blocking += spec->max_holds;
    return non_blocking ? non_blocking + reserved + 1 : 1;
}

static uint32_t count_producers(const struct plan *plan)
{
    uint32_t count = 0;

    for (uint32_t index = 0; index < plan->member_count; index++)
        count += plan->specs[index].role == GPURING_PRODUCER;
    return count;
}

static void add_group(struct plan *plan, struct random *random, int group)
{
    bool durable = one_in(random, 2) || settings.defect == DURABLE;
    uint32_t first = plan->member_count;

    /* Durability matters only while a group is empty, so such groups are small. */
    add_members(plan, random, GPURING_WORKER, MAX_STAGES + group,
                !durable                     ? 3
                : settings.defect == DURABLE ? 1
                                             : 2);
    for (uint32_t index = first; durable && index < plan->member_count; index++)
        plan->specs[index].flags |= GPURING_DURABLE;
}

static void draw_endings_and_moves(struct plan *plan, struct random *random)
{
    bool has_failure = false;

    plan->ends_failed = one_in(random, 2) || settings.defect == ENDING;
    if (settings.defect ? settings.defect == FOLLOW : one_in(random, 2))
        plan->replacements = (uint32_t)between(random, 1, MAX_REPLACEMENTS);
    for (struct member_spec *spec = plan->specs; spec < plan->specs + plan->member_count; spec++) {
        if (spec->role == GPURING_PRODUCER) {
            spec->fails_last = plan->ends_failed && (!has_failure || one_in(random, 2));
            has_failure = true;
            continue;
        }
        if (one_in(random, 3))
            spec->producers = (uint32_t)between(random, 1, count_producers(plan));
        if (plan->replacements && !(spec->flags & GPURING_EARLY) &&
            (spec->witness || !one_in(random, 6)))
            spec->flags |= GPURING_FOLLOW;
    }
}

/* Small frames go fast and find races; large ones take long enough to tear. Freeing the old memory
 * takes a turn of the ring, so one with many slots stays fixed. */
static void draw_sizes(struct plan *plan, struct random *random)
{
    bool grows = plan->slots < MANY_SLOTS && !one_in(random, 4);
    uint32_t most_bits = settings.memory == GPURING_MEMORY_HOST || plan->slots > 64 ? 16 : 21;
    uint32_t bits = (uint32_t)between(random, grows ? most_bits - 1 : 6, most_bits);

    plan->slot_size = UINT64_C(1) << bits;
    plan->slot_size += between(random, 0, plan->slot_size);
    plan->doublings = grows ? bits - FIRST_ROOM_BITS : 0;
}

void plan_draw(struct plan *plan, uint64_t job, uint64_t round)
{
    bool on_host = settings.memory == GPURING_MEMORY_HOST;
    uint64_t seed = scramble(scramble(settings.seed, job), round), readers;
    struct random random = {seed};

    *plan = (struct plan){.seed = seed, .job = job, .round = round};
    if (!one_in(&random, 4) || settings.defect) {
        struct member_spec *witness = add_member(plan, &random, GPURING_LOSSLESS, NO_TEAM);

        witness->witness = true;
        witness->flags = 0;
    }
    add_members(plan, &random, GPURING_PRODUCER, NO_TEAM, 3);
    plan->stages = one_in(&random, 2) ? (uint32_t)between(&random, 1, MAX_STAGES) : 0;
    for (uint32_t stage = 0; stage < plan->stages; stage++)
        add_members(plan, &random, GPURING_STAGE, (int)stage, 2);
    for (int group = (int)between(&random, settings.defect == DURABLE, MAX_GROUPS); group-- > 0;)
        add_group(plan, &random, group);
    /* Each process costs a GPU a context, so only host rings draw a crowd. */
    readers = between(&random, 1, 4) + (on_host && one_in(&random, 16) ? CROWD : 0);
    while (readers--)
        add_member(plan, &random, (uint32_t)between(&random, GPURING_LOSSLESS, GPURING_LATEST),
                   NO_TEAM);

    plan->slots = fewest_slots(plan) + (one_in(&random, 3) ? 0 : (uint32_t)between(&random, 1, 8));
    if (one_in(&random, 16))
        plan->slots = MANY_SLOTS;
    for (struct member_spec *spec = plan->specs; spec < plan->specs + plan->member_count; spec++)
        spec->max_holds = spec->max_holds < plan->slots ? spec->max_holds : plan->slots;
    draw_sizes(plan, &random);
    draw_endings_and_moves(plan, &random);
}

uint32_t spec_flags(const struct member_spec *spec)
{
    if (settings.defect == DURABLE)
        return spec->flags & ~GPURING_DURABLE;
    if (settings.defect == FOLLOW && spec->witness)
        return spec->flags & ~GPURING_FOLLOW;
    return spec->flags;
}

struct gpuring_options plan_options(const struct plan *plan, uint32_t ring_number)
{
    return (struct gpuring_options){
        .struct_size = sizeof(struct gpuring_options),
        .slot_size = plan->doublings ? 0 : plan->slot_size,
        .max_slot_size = plan->doublings ? plan->slot_size + MAX_STAGES * GPURING_PART_ALIGN : 0,
        .slots = plan->slots + ring_number,
        .stages = plan->stages,
        .metadata_size = METADATA_SIZE,
        .memory = settings.memory,
    };
}

uint32_t plan_ring_number(const struct plan *plan, struct gpuring *ring)
{
    struct gpuring_memory memory = {.struct_size = sizeof(memory)};

    MUST(gpuring_describe_memory(ring, &memory));
    if (memory.slots - plan->slots > plan->replacements)
        fault("nobody made a ring of %u slots", memory.slots);
    return memory.slots - plan->slots;
}

uint64_t plan_room(const struct plan *plan, uint32_t doublings)
{
    return plan->slot_size >> (plan->doublings - doublings);
}

uint64_t frame_seed(const struct plan *plan, uint64_t id, uint32_t stages_done)
{
    return scramble(plan->seed, id) + stages_done;
}

size_t frame_metadata_size(const struct plan *plan, uint64_t id)
{
    return frame_seed(plan, id, 0) % (METADATA_SIZE + 1);
}
