/* The file of a clip. It gives packets the times that a container needs, and sees them in the order
 * in which they will be shown, which tells what is missing. All times count from the event. */
#ifndef MEDIA_CLIP_FILE_H
#define MEDIA_CLIP_FILE_H

#include "media/clip_report.h"
#include "media/ffmpeg_module.h"

#include <sys/queue.h>

/* Packets that can come before one that is shown earlier. */
#define MOST_REORDERED 16
#define CLIP_LOOKAHEAD (2 * MOST_REORDERED)

struct clip_packet {
    STAILQ_ENTRY(clip_packet) link;
    int64_t time_ns;
    bool resumes; /* decoding starts afresh with it */
    bool is_event;
    bool leads_to_event; /* whose frame is damaged */
    int64_t shown_ms;    /* in the file */
    struct gpuring_packet packet;
    uint8_t bytes[];
};

STAILQ_HEAD(clip_packets, clip_packet);

void clip_packets_drop_first(struct clip_packets *packets);

/* A step between frames that is longer than this is a gap, even with no sign of a loss. */
int64_t clip_longest_step(const struct gpuring_image *image);

struct clip_picture {
    int64_t shown_ms;
    uint64_t number;
    uint32_t flags;
    bool resumes;
};

struct clip_file {
    struct media_context *context;
    const struct clip_request *request;
    const struct ffmpeg_module *ffmpeg;
    struct packet_muxer *muxer;
    struct clip_report report;

    /* The same packets, as they are decoded and as they are shown. */
    struct clip_packets window;
    struct clip_picture unshown[CLIP_LOOKAHEAD + 1];
    unsigned count;

    unsigned reordering;                  /* the most that has been seen */
    int64_t shown_ms[MOST_REORDERED + 1]; /* the last few, by their count */
    uint64_t written;
    int64_t last_decoded;

    struct clip_picture last; /* that was shown, and gave a picture */
    int64_t period_ms, longest_step_ms;
};

/* Close it whatever the result. Until then it must not move, and the request must stay. */
enum media_result clip_file_open(struct clip_file *file, struct output *output,
                                 const struct clip_request *request);
void clip_file_close(struct clip_file *file);

/* Takes over a packet from malloc(). The first is a key, and none is shown before it. */
enum media_result clip_file_add(struct clip_file *file, struct clip_packet *packet);

/* Completes the file and the report. */
enum media_result clip_file_finish(struct clip_file *file);

#endif
