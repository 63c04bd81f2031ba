#include "stream/live_clip.h"

#include "toolkit/console.h"
#include "toolkit/media_io.h"
#include "toolkit/ring_query.h"
#include "toolkit/signals.h"

#include <errno.h>
#include <sys/param.h>

#define LOOK_PERIOD (100 * MILLISECOND)

/* It only observes, so that a clip that is stopped does not hold up a camera that starts. */
struct live {
    const char *name;
    struct output *output;
    struct gpuring *ring;
    struct gpuring_packet_reader *reader;

    bool has_packets, is_new_ring;
    int64_t last_wall_ns; /* of a packet */
    int64_t patience_ns;
};

static void leave(struct live *live)
{
    gpuring_packet_reader_free(live->reader);
    gpuring_close(live->ring);
    live->reader = NULL;
    live->ring = NULL;
}

static int join(struct live *live)
{
    int error = open_now(live->name, GPURING_OBSERVE | GPURING_NO_CUDA, &live->ring);

    if (!error)
        error = gpuring_packet_reader_new(live->ring, 0, &live->reader);
    if (error)
        leave(live);
    live->is_new_ring = true;
    return error;
}

static bool has_lost_name(struct gpuring *ring)
{
    struct gpuring_status status = status_of(ring);

    return status.replaced || status.abandoned;
}

static bool awaits_camera(struct gpuring *ring)
{
    struct gpuring_source_info source = {.struct_size = sizeof source};

    for (uint32_t id = 0; id < GPURING_MAX_MEMBERS; id++) {
        if (gpuring_get_source(ring, id, &source) == 0 && source.state != GPURING_SOURCE_RUNNING)
            return true;
    }
    return false;
}

static enum status fail_for_no_history(const struct live *live)
{
    struct gpuring_status ring = status_of(live->ring);

    if (!ring.producers)
        return fail("ring '%s' has no history, since its camera's process has gone", live->name);
    if (ring.stages)
        return fail("ring '%s' has stages, so it keeps a history only if its camera's command has "
                    "--history",
                    live->name);
    return fail(
        "ring '%s' keeps no history: 'gpuring cameras' and a live 'send' keep one of H.264, "
        "HEVC or MJPEG",
        live->name);
}

static enum status fail_for_silence(const struct live *live)
{
    if (!live->ring || awaits_camera(live->ring))
        return fail("the camera of ring '%s' has sent no video yet", live->name);
    return fail("ring '%s' gave no video: its history has no key frame, or its camera's process is "
                "stopped",
                live->name);
}

/* Gives -ETIMEDOUT while a packet may yet come, and -ENOENT if none is to be expected. */
static int next_packet(struct live *live, struct gpuring_packet *packet)
{
    int error = live->ring ? 0 : join(live);

    if (error == -ENOENT) {
        sleep_for(LOOK_PERIOD);
        return -ETIMEDOUT;
    }
    if (error)
        return error;
    /* A history starts before its camera shows as running. */
    bool is_expected = live->has_packets || awaits_camera(live->ring);
    error = gpuring_read_packet(live->reader, LOOK_PERIOD, packet);
    if (error != -ENOENT || !is_expected)
        return error;
    if (has_lost_name(live->ring))
        leave(live);
    return -ETIMEDOUT;
}

static void note_packet(struct live *live, struct gpuring_packet *packet)
{
    if (live->is_new_ring) {
        output_file_note_ring(&live->output->file, live->ring);
        packet->flags |= GPURING_PACKET_FIRST;
    }
    /* Some streams come in segments, and some cameras take a picture a minute. */
    if (!(packet->flags & GPURING_PACKET_FIRST) && !packet->skipped)
        live->patience_ns =
            MAX(live->patience_ns, (packet->wall_time_ns - live->last_wall_ns) / 2 * 3);
    live->last_wall_ns = packet->wall_time_ns;
    live->has_packets = true;
    live->is_new_ring = false;
}

static enum status fill(struct live *live, struct clip *clip, int64_t quiet_from_ns)
{
    struct gpuring_packet packet = {.struct_size = sizeof packet};

    for (;;) {
        int error = next_packet(live, &packet);

        if (error == -ENOENT)
            return fail_for_no_history(live);
        if (error && stop_requested)
            return STATUS_OK;
        if (error && now_ns() - quiet_from_ns > live->patience_ns)
            return live->has_packets ? STATUS_OK : fail_for_silence(live);
        if (error == -ETIMEDOUT)
            continue;
        /* What has been written is worth keeping, and the report says what it lacks. */
        if (error) {
            enum status status = check(error);
            return live->has_packets ? STATUS_OK : status;
        }
        note_packet(live, &packet);
        enum media_result result = clip_add(clip, &packet);
        if (result)
            return result == MEDIA_END ? STATUS_OK : check_media(live->output->context, result);
        if (stop_requested && packet.publish_time_ns > live->output->context->interrupted_ns)
            return STATUS_OK;
        quiet_from_ns = MAX(quiet_from_ns, now_ns());
    }
}

static bool has_no_history(struct live *live)
{
    return next_packet(live, &(struct gpuring_packet){
                                 .struct_size = sizeof(struct gpuring_packet)}) == -ENOENT;
}

static enum status check_frame(struct live *live, const struct clip_request *request)
{
    struct gpuring_status ring = status_of(live->ring);

    if (request->frame.ring == ring.id && request->frame.sequence >= ring.published)
        return fail("ring '%s' has published no such frame", live->name);
    if (request->frame.ring == ring.id || request->wall_time_ns != GPURING_NO_TIME)
        return STATUS_OK;
    /* As for a frame that was replayed or imported. */
    if (has_no_history(live))
        return fail_for_no_history(live);
    return fail("that frame is from another ring than the present '%s'", live->name);
}

enum status live_clip_fill(struct clip *clip, const struct clip_request *request,
                           struct output *output, const char *name, int64_t patience_ns)
{
    struct live live = {.name = name, .output = output, .patience_ns = patience_ns};
    int64_t age_ns =
        request->wall_time_ns == GPURING_NO_TIME ? 0 : time_of_day_ns() - request->wall_time_ns;
    enum status status = check(join(&live));

    if (!status)
        status = check_frame(&live, request);
    if (!status)
        status = fill(&live, clip, now_ns() - age_ns + request->after_ns);
    leave(&live);
    return status;
}
