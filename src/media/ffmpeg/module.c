#include "media/ffmpeg/convert.h"
#include "media/ffmpeg/decoder.h"
#include "media/ffmpeg/encode.h"
#include "media/ffmpeg/video.h"

const struct ffmpeg_module gpuring_ffmpeg_module = {
    .version = FFMPEG_MODULE_VERSION,
    .open_file = decoder_open_file,
    .open_network = decoder_open_network,
    .open_v4l2 = decoder_open_v4l2,
    .close = decoder_close,
    .is_live = decoder_is_live,
    .can_rewind = decoder_can_rewind,
    .rewind = decoder_rewind,
    .next = decoder_next,
    .read = decoder_read,
    .copy_to_slot = decoder_copy_to_slot,
    .convert = converter_run,
    .read_converted = converter_read,
    .free_converter = converter_free,
    .encode_image = encode_image,
    .open_video = video_open,
    .write_video = video_write,
    .close_video = video_close,
};
