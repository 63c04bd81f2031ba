/* Carries a ring's frames as the video that its producer keeps. The sending end still reads the
 * ring through a set, whose events give the order and the endings, but a frame's event only says
 * how far to read the video. So frames that the set has skipped are carried too. */
#ifndef CARRY_VIDEO_TAP_H
#define CARRY_VIDEO_TAP_H

#include "carry/packet_copy.h"
#include "carry/tally.h"
#include "media/context.h"

#define TAP_TIMES 32 /* more frames than a packet waits for */

/* Set the first two fields, and zero the rest. Frames count as in a tally's published. */
struct video_tap {
    struct media_context *context;
    int64_t most_delay_ns; /* unless 0, older packets are lost, up to the next key frame */

    struct gpuring_packet_reader *reader;
    struct gpuring_packet next; /* read, and not yet taken, if it has a struct_size */
    uint64_t passed_over;       /* packets since the last that was read, for their age */
    bool is_absent;             /* the ring had no video at the last look */
    bool is_useless;            /* its video lacks the frames, as when it has no key frame */
    bool reorders, is_by_cpu;
    struct ring_shape shape;
    uint64_t ring_id, published_before;

    struct tally tally;   /* of all that was taken, or carried otherwise */
    struct tally seen;    /* up to the set's last event */
    uint64_t start;       /* the frames up to here came before the set did */
    uint64_t holes;       /* frames below the tally whose packets are yet to come */
    bool has_carried;     /* a frame of this ring, as video */
    bool follows_lap;     /* no frame has been taken since packets were lost */
    uint64_t serial;      /* of the last packet */
    int64_t last_time_ns; /* its source time */
    int64_t end_ns;       /* unless 0, later frames that the set has not seen are not shown */

    /* A packet's own time is taken just after publishing, and may be later than a result's. */
    struct seen_frame {
        uint64_t count;
        int64_t time_ns;
    } times[TAP_TIMES];

    /* What a decoder needs for the next packet, and from unsent on what has yet to be carried. */
    struct packet_list kept;
    struct packet_copy *unsent, *last_key;
};

/* Call it for every event of the ring, after the keeper. First take what is due from a ring that
 * the set has left. */
enum media_result video_tap_note(struct video_tap *tap, const struct gpuring_event *event,
                                 const struct tally_keeper *keeper);
void video_tap_close(struct video_tap *tap);

/* Whether the next packet's frame was published by a time, or one that the set has seen needs it.
 * A packet is kept just after its frame is published, so it waits for such a one, up to a deadline.
 */
bool video_tap_is_due(struct video_tap *tap, int64_t until_ns, int64_t deadline_ns);

/* Whether a frame that the set has seen has yet to come as video. */
bool video_tap_is_behind(const struct video_tap *tap);

/* Once what is due has been taken: whether the set's last frame has come as video, or still may. */
bool video_tap_has_frame(struct video_tap *tap);

/* Whether it is worth a look without an event of its own ring. */
bool video_tap_is_live(const struct video_tap *tap);

/* Takes the packet that is due, with room as scratch. */
enum media_result video_tap_take(struct video_tap *tap, struct packet *room);

/* Gives the next packet to carry, or false. It lasts until the next is taken. */
bool video_tap_give(struct video_tap *tap, struct packet *packet);

/* For a receiver that has none of the packets so far: those that it needs are given again. */
void video_tap_rewind(struct video_tap *tap);

/* For a frame or an ending that is carried as it is. Takes out of its gap what came as video. */
void video_tap_pass(struct video_tap *tap, struct packet *packet);

#endif
