/* Opens RTSP, HTTP and other network addresses. */
#include "media/ffmpeg/decoder.h"

enum media_result decoder_open_network(const struct decoder_options *options,
                                       struct decoder **result)
{
    AVDictionary *settings = NULL;
    enum media_result status = decoder_new(options, result);

    if (status)
        return status;
    (*result)->finish = decoder_finish_live;
    avformat_network_init();
    av_dict_set(&settings, "rtsp_flags", "prefer_tcp", 0);
    return decoder_start(*result, options->spec->path, NULL, settings);
}
