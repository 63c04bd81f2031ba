#include "view.h"

#include "console.h"
#include "shape.h"
#include "stop.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define SAMPLE_TIME (100 * MILLISECOND)

const char *role_name(uint32_t role)
{
    static const char *const names[] = {
        [GPURING_LOSSLESS] = "lossless", [GPURING_LOSSY] = "lossy", [GPURING_LATEST] = "latest",
        [GPURING_WORKER] = "worker",     [GPURING_STAGE] = "stage", [GPURING_PRODUCER] = "producer",
    };

    return role < sizeof names / sizeof *names ? names[role] : "unknown";
}

const char *slot_state_name(uint32_t state)
{
    static const char *const names[] = {
        [GPURING_SLOT_EMPTY] = "empty",     [GPURING_SLOT_WRITING] = "writing",
        [GPURING_SLOT_PENDING] = "pending", [GPURING_SLOT_UNREAD] = "unread",
        [GPURING_SLOT_HELD] = "held",       [GPURING_SLOT_FREE] = "free",
    };

    return state < sizeof names / sizeof *names ? names[state] : "unknown";
}

bool slot_has_frame(const struct gpuring_slot_info *slot)
{
    return slot->state != GPURING_SLOT_EMPTY && slot->state != GPURING_SLOT_WRITING;
}

uint64_t member_lag(const struct view *view, const struct gpuring_member_info *member)
{
    return view->status.published > member->next ? view->status.published - member->next : 0;
}

bool view_stalled(const struct view *view)
{
    return view->status.full && view->status.producers;
}

/* The name must match too, since the pid may belong to another PID namespace. */
static bool is_stopped(const struct gpuring_member_info *member)
{
    struct text start = text_format("%d (%s) ", member->pid, member->process);
    size_t length = strlen(start.chars);
    char line[sizeof start.chars] = "";
    FILE *file = fopen(text_format("/proc/%d/stat", member->pid).chars, "re");

    if (!file)
        return false;
    size_t size = fread(line, 1, sizeof line, file);
    fclose(file);
    return size > length && memcmp(line, start.chars, length) == 0 &&
           (line[length] == 'T' || line[length] == 't');
}

static void read_members(struct view *view, struct gpuring *ring)
{
    view->member_count = 0;
    for (uint32_t id = 0; id < view->status.member_ids && id < VIEW_MAX_MEMBERS; id++) {
        struct gpuring_member_info *info = &view->members[view->member_count].info;

        *info = (struct gpuring_member_info){.struct_size = sizeof *info};
        view->member_count += gpuring_get_member(ring, id, info) == 0;
    }
}

static void read_slots(struct view *view, struct gpuring *ring)
{
    for (uint32_t i = 0; i < view->memory.slots; i++) {
        struct gpuring_slot_info *slot = &view->slots[i];

        slot->struct_size = sizeof *slot;
        gpuring_get_slot(ring, i, slot);
        if (slot_has_frame(slot) && (!view->newest || slot->sequence > view->newest->sequence))
            view->newest = slot;
    }
}

/* The rate runs from the earliest frame known, in a slot or from the last look, to the newest. */
static void measure_rate(struct view *view)
{
    struct mark from = view->mark;

    view->rate = 0;
    if (!view->newest)
        return;
    struct mark to = view->mark =
        (struct mark){view->newest->sequence, view->newest->publish_time_ns};
    if (!from.time_ns || from.sequence > to.sequence)
        from = to;
    for (uint32_t i = 0; i < view->memory.slots; i++) {
        const struct gpuring_slot_info *slot = &view->slots[i];

        /* A slot that someone has held for laps says nothing about the present. */
        if (slot_has_frame(slot) && slot->sequence < from.sequence &&
            to.sequence - slot->sequence < view->memory.slots)
            from = (struct mark){slot->sequence, slot->publish_time_ns};
    }
    if (from.sequence == to.sequence || to.time_ns <= from.time_ns || !view->status.producers)
        return;

    double period_ns = (double)(to.time_ns - from.time_ns) / (double)(to.sequence - from.sequence);
    if ((double)(view->time_ns - to.time_ns) < 3 * period_ns + SAMPLE_TIME)
        view->rate = 1e9 / period_ns;
}

static void refresh(struct view *view)
{
    struct gpuring *ring;

    free(view->slots);
    view->newest = view->slots = NULL;
    view->result = open_without_cuda(view->name, 0, &ring);
    if (view->result < 0) {
        snprintf(view->error, sizeof view->error, "%s", gpuring_error());
        return;
    }

    view->memory = memory_of(ring);
    view->slots = calloc(view->memory.slots, sizeof *view->slots);
    if (view->slots) {
        view->status = status_of(ring);
        read_members(view, ring);
        read_slots(view, ring);
        view->time_ns = now_ns();
        measure_rate(view);
        for (uint32_t i = 0; i < view->member_count; i++)
            view->members[i].stopped = is_stopped(&view->members[i].info);
    } else {
        view->result = -ENOMEM;
        snprintf(view->error, sizeof view->error, "out of memory");
    }
    gpuring_close(ring);
}

struct listing {
    const struct views *old;
    struct views fresh;
};

static int add_ring(const char *name, void *context)
{
    struct listing *listing = context;
    struct views *fresh = &listing->fresh;
    struct view *rings = realloc(fresh->rings, (fresh->count + 1) * sizeof *rings);

    if (!rings)
        return 1;
    fresh->rings = rings;

    struct view *view = memset(&rings[fresh->count++], 0, sizeof *view);
    snprintf(view->name, sizeof view->name, "%s", name);
    for (size_t i = 0; i < listing->old->count; i++) {
        if (strcmp(listing->old->rings[i].name, view->name) == 0)
            view->mark = listing->old->rings[i].mark;
    }
    return 0;
}

enum status views_list(struct views *views, const char *name)
{
    struct listing listing = {.old = views};
    int result = name ? add_ring(name, &listing) : gpuring_list(add_ring, &listing);

    views_free(views);
    *views = listing.fresh;
    return result > 0 ? fail("out of memory") : check(result);
}

void views_refresh(struct views *views)
{
    for (size_t i = 0; i < views->count; i++) {
        if (views->rings[i].result == 0)
            refresh(&views->rings[i]);
    }
}

enum status views_sample(struct views *views, const char *name)
{
    enum status status = views_list(views, name);
    bool streaming = false;

    if (status)
        return status;
    views_refresh(views);
    for (size_t i = 0; i < views->count; i++)
        streaming |= views->rings[i].result == 0 && views->rings[i].status.producers;
    if (streaming && !sleep_for(SAMPLE_TIME))
        views_refresh(views);
    return stop_requested ? STATUS_END : STATUS_OK;
}

void views_free(struct views *views)
{
    for (size_t i = 0; i < views->count; i++)
        free(views->rings[i].slots);
    free(views->rings);
    *views = (struct views){0};
}
