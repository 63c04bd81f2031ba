/* Frames are shown at whole milliseconds, so that a position names the same frame in every
 * container and player. The ticks between those keep the times of decoding apart. */
#include "media/clip_file.h"

#include "media/clock.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define TICKS_A_MILLISECOND (MUXED_TICKS_A_SECOND / 1000)
#define USUAL_PERIOD (40 * MILLISECOND)
#define SHORTEST_STALL (500 * MILLISECOND)

void clip_packets_drop_first(struct clip_packets *packets)
{
    struct clip_packet *first = STAILQ_FIRST(packets);

    STAILQ_REMOVE_HEAD(packets, link);
    free(first);
}

static int64_t stated_period(const struct gpuring_image *image)
{
    if (!image->rate_num)
        return USUAL_PERIOD;
    return MIN(MAX(SECOND * image->rate_den / image->rate_num, MILLISECOND), 3600 * SECOND);
}

int64_t clip_longest_step(const struct gpuring_image *image)
{
    return MAX(stated_period(image) * 5 / 2, SHORTEST_STALL);
}

enum media_result clip_file_open(struct clip_file *file, struct output *output,
                                 const struct clip_request *request)
{
    struct ffmpeg_problem problem;

    *file = (struct clip_file){.context = output->context,
                               .request = request,
                               .ffmpeg = ffmpeg_module_load(&problem),
                               .report.position_ns = GPURING_NO_TIME};
    STAILQ_INIT(&file->window);
    if (!file->ffmpeg)
        return media_fail(file->context, "cannot write a clip, since %s", problem.text);
    return file->ffmpeg->open_muxer(output, &file->muxer);
}

void clip_file_close(struct clip_file *file)
{
    while (!STAILQ_EMPTY(&file->window))
        clip_packets_drop_first(&file->window);
    if (file->muxer)
        file->ffmpeg->close_muxer(file->muxer, false);
    free(file->report.gaps);
}

/* == In the order of showing == */

static int64_t from_event(const struct clip_file *file, int64_t shown_ms)
{
    return file->report.start_ns + shown_ms * MILLISECOND;
}

static enum media_result add_gap(struct clip_file *file, struct clip_gap gap)
{
    struct clip_report *report = &file->report;
    struct clip_gap *last = report->gap_count ? &report->gaps[report->gap_count - 1] : NULL;

    gap.from_ns = MAX(gap.from_ns, -file->request->before_ns);
    gap.to_ns = MIN(gap.to_ns, file->request->after_ns);
    if (gap.to_ns - gap.from_ns < MILLISECOND)
        return MEDIA_OK;
    if (last && last->damaged == gap.damaged && last->to_ns >= gap.from_ns) {
        last->to_ns = gap.to_ns;
        return MEDIA_OK;
    }
    struct clip_gap *gaps = reallocarray(report->gaps, report->gap_count + 1, sizeof gap);
    if (!gaps)
        return media_fail(file->context, "out of memory");
    gaps[report->gap_count++] = gap;
    report->gaps = gaps;
    return MEDIA_OK;
}

/* Accounts for the last picture, now that its end is known, and for the time until the next. */
static enum media_result end_picture(struct clip_file *file, int64_t end_ms, int64_t next_ns)
{
    int64_t start_ns = from_event(file, file->last.shown_ms), end_ns = from_event(file, end_ms);
    enum media_result result = MEDIA_OK;

    if (!file->request->frame.ring && start_ns < MILLISECOND && end_ns > 0)
        file->report.position_ns = file->last.shown_ms * MILLISECOND;
    if (file->last.flags & GPURING_PACKET_DAMAGED)
        result = add_gap(file, (struct clip_gap){start_ns, end_ns, true});
    return result ? result : add_gap(file, (struct clip_gap){end_ns, next_ns, false});
}

static enum media_result show(struct clip_file *file, struct clip_picture picture)
{
    int64_t step_ms = picture.shown_ms - file->last.shown_ms;
    int64_t time_ns = from_event(file, picture.shown_ms);
    bool is_after_gap = picture.number != file->last.number + 1 ||
                        step_ms > file->longest_step_ms ||
                        (2 * step_ms > 3 * file->period_ms && picture.resumes);
    enum media_result result;

    if (!(picture.flags & GPURING_PACKET_DECODED))
        return MEDIA_OK;
    if (!file->report.frames++) {
        result = add_gap(file, (struct clip_gap){INT64_MIN, time_ns, false});
    } else if (is_after_gap) {
        result =
            end_picture(file, file->last.shown_ms + MIN(file->period_ms, step_ms / 2), time_ns);
    } else {
        result = end_picture(file, picture.shown_ms, time_ns);
        file->period_ms = step_ms;
    }
    file->last = picture;
    return result;
}

/* Gives the packet a time that no other has, and its place among those that are yet to be shown. */
static void schedule(struct clip_file *file, struct clip_packet *packet)
{
    int64_t shown_ms = (packet->time_ns - file->report.start_ns + MILLISECOND / 2) / MILLISECOND;
    unsigned place = file->count > MOST_REORDERED ? file->count - MOST_REORDERED : 0;

    if (place)
        shown_ms = MAX(shown_ms, file->unshown[place - 1].shown_ms + 1);
    for (; place < file->count && file->unshown[place].shown_ms <= shown_ms; place++)
        shown_ms += file->unshown[place].shown_ms == shown_ms;
    memmove(file->unshown + place + 1, file->unshown + place,
            (file->count - place) * sizeof *file->unshown);
    file->unshown[place] = (struct clip_picture){shown_ms, packet->packet.source_number,
                                                 packet->packet.flags, packet->resumes};
    file->reordering = MAX(file->reordering, file->count - place);
    file->count++;
    packet->shown_ms = shown_ms;
}

/* == In the order of decoding == */

/* A packet is decoded when the one so many places before it is shown. */
static int64_t time_of_decoding(struct clip_file *file)
{
    int64_t turn = (int64_t)file->written - file->reordering;
    int64_t time_ms =
        turn < 0 ? turn * file->period_ms : file->shown_ms[turn % (MOST_REORDERED + 1)];

    return file->last_decoded = file->written
                                    ? MAX(time_ms * TICKS_A_MILLISECOND, file->last_decoded + 1)
                                    : time_ms * TICKS_A_MILLISECOND;
}

static enum media_result write_first(struct clip_file *file)
{
    const struct clip_packet *first = STAILQ_FIRST(&file->window);
    struct clip_picture picture = file->unshown[0];

    memmove(file->unshown, file->unshown + 1, --file->count * sizeof picture);
    file->shown_ms[file->written % (MOST_REORDERED + 1)] = picture.shown_ms;
    file->longest_step_ms = clip_longest_step(&first->packet.image) / MILLISECOND;
    if (first->is_event)
        file->report.position_ns = first->shown_ms * MILLISECOND;

    struct muxed_times times = {.shown = first->shown_ms * TICKS_A_MILLISECOND,
                                .decoded = time_of_decoding(file),
                                .duration = file->period_ms * TICKS_A_MILLISECOND};
    enum media_result result = file->ffmpeg->mux_packet(file->muxer, &first->packet, times);
    file->written++;
    clip_packets_drop_first(&file->window);
    if (!result)
        result = show(file, picture);
    file->report.duration_ns = (picture.shown_ms + file->period_ms) * MILLISECOND;
    return result;
}

enum media_result clip_file_add(struct clip_file *file, struct clip_packet *packet)
{
    if (!file->report.codec) {
        file->report.codec = packet->packet.codec;
        file->report.start_ns = packet->time_ns;
        file->period_ms = stated_period(&packet->packet.image) / MILLISECOND;
    }
    schedule(file, packet);
    STAILQ_INSERT_TAIL(&file->window, packet, link);
    return file->count > CLIP_LOOKAHEAD ? write_first(file) : MEDIA_OK;
}

enum media_result clip_file_finish(struct clip_file *file)
{
    enum media_result result = MEDIA_OK;

    while (!result && file->count)
        result = write_first(file);
    if (!result && !file->report.frames)
        return media_fail(file->context, "there is no video from that time");
    if (!result)
        result = end_picture(file, file->last.shown_ms + file->period_ms, INT64_MAX);
    if (result)
        return result;
    result = file->ffmpeg->close_muxer(file->muxer, true);
    file->muxer = NULL;
    return result;
}
