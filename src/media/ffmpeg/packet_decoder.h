/* The decoder, for packets that come from no demuxer. struct ffmpeg_module describes the calls. */
#ifndef MEDIA_FFMPEG_PACKET_DECODER_H
#define MEDIA_FFMPEG_PACKET_DECODER_H

#include "media/coded_packet.h"

struct packet_decoder;

enum media_result packet_decoder_open(const struct packet_format *format,
                                      struct packet_decoder **result);
enum media_result packet_decoder_send(struct packet_decoder *own, const struct coded_packet *coded);
enum media_result packet_decoder_receive(struct packet_decoder *own, struct decoded *decoded);
enum media_result packet_decoder_read(struct packet_decoder *own, const struct picture *picture);
void packet_decoder_close(struct packet_decoder *own);

#endif
