/* Chooses a codec and its settings. */
#include "media/ffmpeg/decoder.h"

int decoder_open_codec(struct decoder *decoder)
{
    AVCodecContext *context = decoder->codec;

    const AVCodec *codec = avcodec_find_decoder(decoder->stream->codecpar->codec_id);
    if (!codec)
        return AVERROR_DECODER_NOT_FOUND;
    int result = avcodec_parameters_to_context(context, decoder->stream->codecpar);
    if (result < 0)
        return result;

    context->pkt_timebase = decoder->stream->time_base;
    context->thread_count = 0;
    /* Decoding several frames at once delays each of them. */
    if (!decoder->input || !decoder->input->seekable)
        context->thread_type = FF_THREAD_SLICE;
    /* H.264's slice threads lose the mark of a damaged frame, as do its frame threads in older
     * releases. */
    if (codec->id == AV_CODEC_ID_H264 && decoder->input &&
        (!decoder->input->seekable || LIBAVCODEC_VERSION_MAJOR < 61))
        context->thread_count = 1;
    /* Otherwise a JPEG that is cut off is filled in without a word. */
    if (codec->id == AV_CODEC_ID_MJPEG)
        context->err_recognition |= AV_EF_EXPLODE;
    return avcodec_open2(context, codec, NULL);
}
