/* Writes packets to one MCAP file, with each image or video that ROS can show in a message of its
 * own. */
#ifndef RECORDING_RECORDING_WRITER_H
#define RECORDING_RECORDING_WRITER_H

#include "carry/packet.h"
#include "recording/mcap_writer.h"
#include "recording/name_map.h"
#include "recording/video_message.h"

/* Set the first fields of mcap, and zero the rest. */
struct recording_writer {
    struct mcap_writer mcap;
    uint64_t number;   /* in its series, or 0 */
    uint64_t log_time; /* of the last message. Set it to carry on from another file. */

    /* How far the packets' clock was set since the file began. Log times do not follow it, since
     * they give the pace. */
    int64_t clock_step_ns;

    uint64_t frames; /* that have reached the file */
    uint64_t unwritten_frames;
    struct name_map channels; /* their numbers, by schema, ring and part */
    struct name_map topics;   /* the names that are taken */
    struct buffer packet_head, message_head;

    struct video_tracks tracks;
    uint16_t video_schemas[3]; /* their numbers, once they are written */
    uint64_t raw_log_time;     /* of the last message that was not video */
    uint64_t lead_in_size;     /* of the video whose frames came before this file */
    bool has_raw;              /* the open chunk has more than video */
};

/* It marks the packet's images as omitted. The parts' data is not needed afterwards. */
enum media_result recording_write(struct recording_writer *writer, struct packet *packet);

/* Small frames gather in memory until this, or until there are enough of them. */
enum media_result recording_flush(struct recording_writer *writer);

enum media_result recording_writer_close(struct recording_writer *writer);

#endif
