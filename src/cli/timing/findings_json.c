/* Scripts rely on these fields: add to them, and never rename one. */
#include "timing/findings_print.h"

#include "toolkit/json.h"

static void put_member(struct json *json, const char *key, const struct span *span)
{
    if (!span) {
        json_null(json, key);
        return;
    }
    json_begin_object(json, key);
    json_string(json, "label", span->is.label);
    json_string(json, "kind", role_name(span->is.role));
    if (span->is.role == GPURING_STAGE)
        json_uint(json, "stage", span->is.stage);
    if (span->is.pid)
        json_int(json, "pid", span->is.pid);
    else
        json_null(json, "pid");
    json_end_object(json);
}

static void put_frame(struct json *json, const struct span_ring *ring,
                      const struct gpuring_frame_id *frame)
{
    json_string(json, "ring", ring->name);
    if (frame && frame->ring)
        json_uint(json, "sequence", frame->sequence);
    else
        json_null(json, "sequence");
}

static void put_step(struct json *json, const struct spans *spans, const struct step *step)
{
    static const char *const names[] = {
        [STEP_SOURCE] = "source", [STEP_BACK_PRESSURE] = "back-pressure",
        [STEP_HOLD] = "hold",     [STEP_GPU] = "gpu",
        [STEP_QUEUE] = "queue",   [STEP_UNKNOWN] = "unknown",
    };

    json_string(json, "kind", names[step->kind]);
    json_int(json, "ns", step_length(step));
    put_frame(json, &spans->rings[step->span->ring], &step->span->is.frame);
    put_member(json, "member", step_has_member(step) ? step->span : NULL);
}

static void put_way(struct json *json, const struct spans *spans, const struct way *way)
{
    put_frame(json, way->ring, way->frame);
    json_int(json, "ns", way->to_ns - way->from_ns);
    json_int(json, "age_ns", spans->time_ns - way->to_ns);
    json_bool(json, "ongoing", way->last->is_open);
    json_begin_array(json, "steps");
    for (size_t i = 0; i < way->step_count; i++) {
        json_new_line(json);
        json_begin_object(json, NULL);
        put_step(json, spans, &way->steps[i]);
        json_bool(json, "guess", way->steps[i].follows_guess);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_cause(struct json *json, const struct spans *spans, const struct cause *cause)
{
    json_new_line(json);
    json_begin_object(json, "cause");
    put_step(json, spans, &cause->step);
    json_bool(json, "died", step_ends_in_death(&cause->step));
    put_member(json, "blocker", cause->blocker);
    json_bool(json, "blocker_on_gpu", cause->blocker_was_on_gpu);
    json_end_object(json);
}

static void put_findings(struct json *json, const char *key, const struct spans *spans,
                         const struct finding *list, size_t count)
{
    json_begin_array(json, key);
    for (size_t i = 0; i < count; i++) {
        json_new_line(json);
        json_begin_object(json, NULL);
        if (list[i].frames)
            json_uint(json, "frames", list[i].frames);
        put_way(json, spans, &list[i].way);
        if (list[i].cause.step.span)
            put_cause(json, spans, &list[i].cause);
        json_end_object(json);
    }
    json_end_array(json);
}

void findings_print_json(FILE *out, const struct findings *findings)
{
    struct json json = {.out = out};

    json_begin_object(&json, NULL);
    put_findings(&json, "typical", findings->spans, findings->typical, findings->typical_count);
    json_new_line(&json);
    put_findings(&json, "slowest", findings->spans, findings->slowest, findings->slowest_count);
    json_end_object(&json);
}
