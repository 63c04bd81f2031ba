#include "media/ffmpeg/image_writer.h"
#include "media/ffmpeg/packet_decoder.h"
#include "media/ffmpeg/packet_muxer.h"
#include "media/ffmpeg/pixels.h"
#include "media/ffmpeg/video_writer.h"
#include "media/ffmpeg/vulkan.h"
#include "media/ffmpeg_module.h"
#include "media/source.h"

const struct ffmpeg_module gpuring_ffmpeg_module = {
    .version = FFMPEG_MODULE_VERSION,
    .encoded_source = &encoded_source,
    .start_vulkan = vulkan_start,
    .convert = pixels_convert_picture,
    .free_scaler = sws_freeContext,
    .write_image = image_write,
    .open_video = video_writer_open,
    .write_video = video_writer_write,
    .close_video = video_writer_close,
    .open_muxer = packet_muxer_open,
    .mux_packet = packet_muxer_write,
    .close_muxer = packet_muxer_close,
    .open_decoder = packet_decoder_open,
    .send_packet = packet_decoder_send,
    .receive_decoded = packet_decoder_receive,
    .read_decoded = packet_decoder_read,
    .close_decoder = packet_decoder_close,
};
