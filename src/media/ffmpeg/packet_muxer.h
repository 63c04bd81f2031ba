/* Copies packets into a video file. ffmpeg_module.h describes the calls. */
#ifndef MEDIA_FFMPEG_PACKET_MUXER_H
#define MEDIA_FFMPEG_PACKET_MUXER_H

#include "media/ffmpeg_module.h"

enum media_result packet_muxer_open(struct output *output, struct packet_muxer **result);
enum media_result packet_muxer_write(struct packet_muxer *own, const struct gpuring_packet *packet,
                                     struct muxed_times times);
enum media_result packet_muxer_close(struct packet_muxer *own, bool finish);

#endif
