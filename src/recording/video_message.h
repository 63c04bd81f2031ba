/* A ring's video as MCAP messages. Most of its packets follow from the one before and from the few
 * fields of their message, and are then not stored. doc/recording.md has the rules. */
#ifndef RECORDING_VIDEO_MESSAGE_H
#define RECORDING_VIDEO_MESSAGE_H

#include "carry/packet.h"
#include "recording/name_map.h"
#include "recording/ros_message.h"

struct video_message {
    uint32_t sequence;
    uint64_t log_time, publish_time;
    struct ros_image fields;
};

/* The last packet of a ring within one file. */
struct video_track {
    struct video_track *next;
    struct buffer head;
    int64_t stamp_ns;
    uint64_t frame_time; /* its log time, less its lateness */
};

/* Zero it first. */
struct video_tracks {
    struct name_map by_ring;
    struct video_track *first;
};

/* Adds it if need be. Gives NULL for lack of memory. */
struct video_track *video_tracks_find(struct video_tracks *tracks, const char *ring);
void video_tracks_free(struct video_tracks *tracks);

/* Gives the packet that a message stands for, whose content is omitted. Gives false if the track
 * has none to go by. */
bool video_track_predict(const struct video_track *track, const struct video_message *message,
                         struct packet *packet);

/* Makes a packet the last. Its content is omitted. Gives false for lack of memory. */
bool video_track_keep(struct video_track *track, const struct video_message *message,
                      struct packet *packet);

/* Fills in a message that has its log time, but for its frame_id and format. Gives whether it can
 * stand for the packet, which is then left in room. */
bool video_track_describe(const struct video_track *track, struct packet *packet,
                          struct video_message *message, struct packet *room);

#endif
