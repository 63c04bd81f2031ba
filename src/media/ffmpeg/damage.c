#include "media/ffmpeg/damage.h"

#include "media/clock.h"

#include <gpuring.h>

/* A stream that refreshes itself in stripes may never send a key frame. */
#define LONGEST_WAIT_FOR_KEY 600

/* How far a frame can come out ahead of one that it is predicted from. */
#define LONGEST_REORDERING 32

/* A longer step in time is a new timeline, and not a loss. */
#define LONGEST_GAP (60 * SECOND)

static struct packet_facts *facts_of(struct damage *damage, uint64_t serial)
{
    return &damage->history[serial % DAMAGE_HISTORY];
}

static bool has_begun(const struct damage *damage)
{
    return damage->started || damage->first_key_serial;
}

void damage_note_packet(struct damage *damage, AVCodecContext *codec, struct packet *packet)
{
    const struct packet_facts *facts = &packet->facts;

    *facts_of(damage, ++damage->last_serial) = *facts;
    set_packet_serial(codec, packet->data, damage->last_serial);
    if (facts->key && !damage->first_key_serial)
        damage->first_key_serial = damage->last_serial;
    if (!has_begun(damage))
        damage->before_key++;
    else if (facts->broken)
        damage->left_out++;
}

void damage_note_error(struct damage *damage, const AVCodecContext *codec)
{
    struct packet_facts *last = facts_of(damage, damage->last_serial);

    if (!has_begun(damage))
        return;
    damage->failed++;
    /* With frame threads, the error comes in the place of an earlier packet's frame. */
    if (codec->active_thread_type & FF_THREAD_FRAME) {
        damage->left_out++;
        damage->spreading = true;
    } else if (!last->broken) {
        damage->left_out++;
        last->broken = true;
    }
}

void damage_note_earlier_loss(struct damage *damage)
{
    facts_of(damage, damage->last_serial)->after_loss = true;
}

/* FFmpeg's H.264 decoder holds such frames back by itself. Others paint them on grey. */
static bool precedes_first_key(const struct damage *damage, const AVCodecContext *codec,
                               const AVFrame *frame, uint64_t serial)
{
    bool predicted = frame->pict_type == AV_PICTURE_TYPE_P || frame->pict_type == AV_PICTURE_TYPE_B;

    return !damage->started && predicted && codec->codec_id != AV_CODEC_ID_H264 &&
           (!damage->first_key_serial || serial < damage->first_key_serial);
}

/* A frame that is shown just after a lost one may have been decoded before it, or may lead the next
 * key frame. Either is whole. */
static bool is_near_loss(struct damage *damage, const AVCodecContext *codec, uint64_t serial)
{
    uint64_t first = serial - FFMIN(serial - 1, LONGEST_REORDERING);

    for (uint64_t near = first; codec->has_b_frames && near <= damage->last_serial; near++) {
        if (facts_of(damage, near)->after_loss || facts_of(damage, near)->broken)
            return true;
    }
    return false;
}

static bool follows_damage(struct damage *damage, uint64_t serial)
{
    for (unsigned back = 0; back < LONGEST_REORDERING && back < serial; back++) {
        const struct packet_facts *facts = facts_of(damage, serial - back);

        if (facts->broken || (facts->after_loss && !facts->key))
            return true;
        if (facts->key)
            break;
    }
    return false;
}

bool damage_judge_frame(struct damage *damage, const AVCodecContext *codec, const AVFrame *frame)
{
    uint64_t serial = frame_serial(frame);

    /* A codec that was just replaced has lost the number. */
    if (!serial || serial > damage->last_serial)
        serial = damage->last_serial;
    struct packet_facts *facts = facts_of(damage, serial);

    if (precedes_first_key(damage, codec, frame, serial)) {
        if (serial <= LONGEST_WAIT_FOR_KEY)
            return false;
        damage->spreading = true;
    }
    if (frame->decode_error_flags || facts->broken) {
        damage->left_out += has_begun(damage) && !facts->broken;
        damage->withheld++;
        damage->spreading = facts->broken = true;
        return false;
    }

    facts->key |= is_key_frame(frame);
    damage->packet = *facts;
    damage->damaged = (damage->spreading && !facts->key) || follows_damage(damage, serial);
    damage->after_loss = damage->damaged || damage->spreading || damage->failed ||
                         facts->after_loss || is_near_loss(damage, codec, serial);
    damage->spreading = damage->damaged;
    return true;
}

uint64_t damage_count_missed(struct damage *damage, int64_t time_ns, int64_t stated_period_ns)
{
    bool timed =
        damage->started && time_ns != GPURING_NO_TIME && damage->last_time_ns != GPURING_NO_TIME;
    int64_t step_ns = timed ? time_ns - damage->last_time_ns : 0;
    /* A camera slows down in poor light, so its last step counts beside its stated rate. */
    int64_t period_ns = FFMAX(damage->period_ns, stated_period_ns);
    uint64_t missed = FFMAX(damage->withheld, damage->failed);

    timed = step_ns > 0 && step_ns <= LONGEST_GAP;
    if (timed && period_ns && (damage->after_loss || damage->drops_silently)) {
        uint64_t periods = (uint64_t)((step_ns + period_ns / 2) / period_ns);
        missed = FFMAX(damage->withheld + 1, periods) - 1;
    }
    if (timed && !damage->after_loss)
        damage->period_ns = step_ns;
    if (!damage->started)
        missed = 0;

    damage->started = true;
    damage->last_time_ns = time_ns;
    damage->withheld = damage->failed = 0;
    return missed;
}
