#include "media/ffmpeg/image_writer.h"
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
};
