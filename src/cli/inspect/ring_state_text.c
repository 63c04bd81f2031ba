#include "inspect/ring_state_text.h"

#include "toolkit/ring_query.h"
#include "toolkit/signals.h"

#include <inttypes.h>

#define LABEL "  %-8s"
#define LABEL_WIDTH 10

#define BOLD "1"
#define RED "1;31"

static const struct {
    char symbol;
    const char *style;
} slot_looks[] = {
    [GPURING_SLOT_EMPTY] = {'_', "2"},       [GPURING_SLOT_WRITING] = {'W', "30;45"},
    [GPURING_SLOT_PENDING] = {'P', "30;46"}, [GPURING_SLOT_UNREAD] = {'U', "30;43"},
    [GPURING_SLOT_HELD] = {'H', "30;42"},    [GPURING_SLOT_FREE] = {'.', "0"},
};
#define SLOT_STATES (sizeof slot_looks / sizeof *slot_looks)

static void set_style(FILE *out, bool color, const char *style)
{
    if (color)
        fprintf(out, "\033[%sm", style);
}

static int wider(int width, const char *text)
{
    int needed = print_escaped(NULL, text);

    return needed > width ? needed : width;
}

static struct text kind_of(const struct gpuring_member_info *member)
{
    if (member->role == GPURING_WORKER)
        return text_format("worker:%s", member->group);
    if (member->role == GPURING_STAGE)
        return text_format("stage:%u", member->stage);
    return text_format("%s", role_name(member->role));
}

static const char *label_of(const struct gpuring_member_info *member)
{
    return member->absent ? "-" : member->label;
}

static struct text newest_desc(const struct ring_state *state)
{
    return state->newest ? text_desc(&state->newest->desc, state->newest->used) : text_format("-");
}

static void print_blocker(FILE *out, const struct member_state *member)
{
    const struct gpuring_member_info *info = &member->info;
    bool reader = info->role <= GPURING_LATEST;

    if (info->absent) {
        fputs("durable group '", out);
        print_escaped(out, info->group);
        fprintf(out, "', which has no member\n" LABEL "%s\n", "",
                "start one of its workers, or remove it with 'gpuring rmgroup'");
        return;
    }
    print_escaped(out, kind_of(info).chars);
    fprintf(out, "%s %u (", reader ? " reader" : ", member", info->id);
    print_escaped(out, info->label);
    fprintf(out, ", pid %d%s)\n", info->pid, member->stopped ? ", stopped" : "");
}

static void print_state(FILE *out, const struct ring_state *state, bool color)
{
    bool named = false;

    if (!ring_is_held_up(state)) {
        fprintf(out, LABEL "%s\n", "state", ring_state_name(state));
        return;
    }
    set_style(out, color, RED);
    if (state->status.absent_stage >= 0) {
        fprintf(out, LABEL "held up by stage %d, which has no member\n", "state",
                state->status.absent_stage);
        named = true;
    }
    for (uint32_t i = 0; i < state->member_count; i++) {
        if (!state->members[i].info.blocking)
            continue;
        fprintf(out, LABEL "held up by ", named ? "" : "state");
        print_blocker(out, &state->members[i]);
        named = true;
    }
    if (!named)
        fprintf(out, LABEL "held up by GPU work that has not finished\n", "state");
    set_style(out, color, "0");
}

static void print_source(FILE *out, const struct member_state *member)
{
    const struct gpuring_source_info *source = &member->source;

    fprintf(out, LABEL "%s", "source", source_state_name(source->state));
    if (source->decoder != GPURING_DECODER_NONE)
        fprintf(out, ", %s decoder", decoder_name(source->decoder));
    if (source->decoder_api)
        fprintf(out, " through %s", decoder_api_name(source->decoder_api));
    if (source->width)
        fprintf(out, ", %ux%u", source->width, source->height);
    fprintf(out, ", %.1f frames/s, %" PRIu64 " dropped, %s\n", source->rate, member->info.dropped,
            text_count(source->reconnections, "reconnection").chars);
}

static void print_newest(FILE *out, const struct ring_state *state)
{
    const struct gpuring_desc *desc = &state->newest->desc;

    fprintf(out, LABEL "%s", "newest", newest_desc(state).chars);
    if (desc->content == GPURING_IMAGE && desc->image.orientation > GPURING_UPRIGHT)
        fprintf(out, ", orientation %s", orientation_name(desc->image.orientation));
    fprintf(out, ", %s ago\n",
            text_duration(state->time_ns - state->newest->publish_time_ns).chars);
    for (uint32_t i = 0; i < state->part_count; i++) {
        const struct gpuring_part *part = &state->parts[i];

        fprintf(out, LABEL "%s: %s\n", i ? "" : "parts", part->name[0] ? part->name : "(frame)",
                text_desc(&part->desc, part->used).chars);
    }
}

static void print_overview(FILE *out, const struct ring_state *state)
{
    const struct gpuring_memory *memory = &state->memory;
    const struct gpuring_status *status = &state->status;

    fprintf(out, LABEL "%s, %s of %s, %s in all", "memory", memory_name(memory->kind),
            text_count(memory->slots, "slot").chars, text_bytes(memory->slot_size).chars,
            text_bytes(memory->size).chars);
    if (status->stages)
        fprintf(out, ", %s", text_count(status->stages, "stage").chars);
    if (memory->kind == GPURING_MEMORY_DEVICE) {
        fprintf(out, "\n" LABEL, "gpu");
        print_escaped(out, status->gpu_name);
        fprintf(out, ", %s", text_uuid(memory->gpu_uuid).chars);
    }
    if (memory->grows)
        fprintf(out, "\n" LABEL "up to slots of %s; grown %s", "growth",
                text_bytes(memory->max_slot_size).chars,
                text_count(memory->generation, "time").chars);
    else
        fprintf(out, "\n" LABEL "none: its slots are fixed", "growth");
    fprintf(out, "\n" LABEL "%" PRIu64 " published, %" PRIu64 " dropped, %.1f frames/s\n", "frames",
            status->published, status->dropped, state->rate);
    if (state->newest)
        print_newest(out, state);
    for (uint32_t i = 0; i < state->member_count; i++) {
        if (state->members[i].source.state)
            print_source(out, &state->members[i]);
    }
}

static void print_member(FILE *out, const struct ring_state *state,
                         const struct member_state *member, int kind_width, int label_width)
{
    const struct gpuring_member_info *info = &member->info;
    struct text holds = text_format("%u/%u", info->holds, info->max_holds);
    struct text pid = info->absent ? text_format("-") : text_format("%d", info->pid);

    fprintf(out, "  %2u  ", info->id);
    print_padded(out, kind_of(info).chars, kind_width + 2);
    print_padded(out, label_of(info), label_width);
    if (info->role == GPURING_PRODUCER)
        fprintf(out, " %7s %5s %5s %9" PRIu64 " %7" PRIu64 " %4s", pid.chars, "-", holds.chars,
                info->published, info->dropped, "-");
    else
        fprintf(out, " %7s %5" PRIu64 " %5s %9" PRIu64 " %7" PRIu64 " %4" PRIu64, pid.chars,
                member_lag(state, info), holds.chars, info->received, info->skipped, info->lost);
    fprintf(out, "%s%s%s%s%s", info->durable ? " durable" : "", info->absent ? " absent" : "",
            member->stopped ? " stopped" : "", info->leaving ? " leaving" : "",
            info->observer ? " observer" : "");
    int64_t held_ns = member->activity ? time_since(state, member->activity->holding_since_ns) : 0;
    if (held_ns >= SECOND)
        fprintf(out, " holding for %s", text_duration(held_ns).chars);
}

static void print_members(FILE *out, const struct ring_state *state, bool color)
{
    int kind_width = wider(0, "producer");
    int label_width = wider(0, "LABEL");

    for (uint32_t i = 0; i < state->member_count; i++) {
        kind_width = wider(kind_width, kind_of(&state->members[i].info).chars);
        label_width = wider(label_width, label_of(&state->members[i].info));
    }
    fprintf(out, "\n  ID  %-*s  %-*s     PID   LAG HOLDS    FRAMES SKIPPED LOST\n", kind_width,
            "KIND", label_width, "LABEL");
    for (uint32_t i = 0; i < state->member_count; i++) {
        set_style(out, color && ring_is_held_up(state) && state->members[i].info.blocking, RED);
        print_member(out, state, &state->members[i], kind_width, label_width);
        set_style(out, color, "0");
        fputc('\n', out);
    }
}

static void print_time(FILE *out, const struct gpuring_histogram *histogram, double share)
{
    int64_t ns = share < 1 ? histogram_quantile(histogram, share) : (int64_t)histogram->max_ns;

    fprintf(out, " %8s", histogram->count ? text_duration(ns).chars : "-");
}

static void print_activities(FILE *out, const struct ring_state *state)
{
    fprintf(out, "\n  ID       OWN %8s %8s %8s %8s %8s %8s %8s\n", "WAIT p50", "p99", "HOLD p50",
            "p99", "max", "AGE p50", "p99");
    for (uint32_t i = 0; i < state->member_count; i++) {
        const struct gpuring_activity *activity = state->members[i].activity;

        if (!activity)
            continue;
        fprintf(out, "  %2u %9" PRIu64, state->members[i].info.id, activity->holds.count);
        print_time(out, &activity->waits, 0.5);
        print_time(out, &activity->waits, 0.99);
        print_time(out, &activity->holds, 0.5);
        print_time(out, &activity->holds, 0.99);
        print_time(out, &activity->holds, 1);
        print_time(out, &activity->delays, 0.5);
        print_time(out, &activity->delays, 0.99);
        fputc('\n', out);
    }
}

static void print_slot(FILE *out, uint32_t state, bool color)
{
    set_style(out, color && state < SLOT_STATES, slot_looks[state % SLOT_STATES].style);
    fputc(state < SLOT_STATES ? slot_looks[state].symbol : '?', out);
    set_style(out, color, "0");
}

static void print_slot_picture(FILE *out, const struct ring_state *state, int columns, bool color)
{
    uint32_t room = columns > LABEL_WIDTH + 10 ? (uint32_t)(columns - LABEL_WIDTH) : 10;
    bool spaced = state->memory.slots * 2 <= room;

    for (uint32_t i = 0; i < state->memory.slots; i++) {
        if (i % room == 0)
            fprintf(out, "\n" LABEL, i ? "" : "slots");
        else if (spaced)
            fputc(' ', out);
        print_slot(out, state->slots[i].state, color);
    }
    fprintf(out, "\n%*s", LABEL_WIDTH, "");
    for (uint32_t kind = 0; kind < SLOT_STATES; kind++) {
        print_slot(out, kind, color);
        fprintf(out, " %s%s", slot_state_name(kind), kind + 1 < SLOT_STATES ? "  " : "\n");
    }
}

void ring_state_print(FILE *out, const struct ring_state *state, int columns, bool color)
{
    set_style(out, color, BOLD);
    print_escaped(out, state->name);
    set_style(out, color, "0");
    fputc('\n', out);
    if (state->result < 0) {
        fputs("  ", out);
        print_escaped(out, state->error);
        fputc('\n', out);
        return;
    }
    print_state(out, state, color);
    print_overview(out, state);
    if (state->member_count) {
        print_members(out, state, color);
        print_activities(out, state);
    }
    print_slot_picture(out, state, columns, color);
}

void ring_state_print_slot_table(FILE *out, const struct ring_state *state)
{
    fputs("\n  SLOT  STATE        FRAME       AGE  HELD BY\n", out);
    for (uint32_t i = 0; i < state->memory.slots; i++) {
        const struct gpuring_slot_info *slot = &state->slots[i];

        fprintf(out, "  %4u  %-7s ", i, slot_state_name(slot->state));
        if (slot_has_frame(slot))
            fprintf(out, "%10" PRIu64 " %9s", slot->sequence,
                    text_duration(state->time_ns - slot->publish_time_ns).chars);
        else
            fprintf(out, "%10s %9s", "-", "-");
        const char *separator = "  ";
        for (unsigned id = 0; id < GPURING_MAX_MEMBERS; id++) {
            if (slot->holders >> id & 1) {
                fprintf(out, "%s%u", separator, id);
                separator = ", ";
            }
        }
        fputc('\n', out);
    }
}

void ring_states_print_table(FILE *out, const struct ring_states *states)
{
    int name_width = wider(0, "NAME");
    int desc_width = wider(0, "FRAME");

    for (size_t i = 0; i < states->count; i++) {
        name_width = wider(name_width, states->rings[i].name);
        desc_width = wider(desc_width, newest_desc(&states->rings[i]).chars);
    }
    fprintf(out, "%-*s  MEMORY  SLOTS        SIZE  %-*s  FRAMES/S  READERS  STATE\n", name_width,
            "NAME", desc_width, "FRAME");
    for (const struct ring_state *state = states->rings; state < states->rings + states->count;
         state++) {
        print_padded(out, state->name, name_width + 2);
        if (state->result < 0)
            print_escaped(out, state->error);
        else
            fprintf(out, "%-6s  %5u  %10s  %-*s  %8.1f  %7u  %s", memory_name(state->memory.kind),
                    state->memory.slots, text_bytes(state->memory.size).chars, desc_width,
                    newest_desc(state).chars, state->rate, state->status.consumers,
                    ring_state_name(state));
        fputc('\n', out);
    }
}
