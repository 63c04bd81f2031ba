/* Opens a Video4Linux camera. */
#include "media/ffmpeg/decoder.h"

#include <dlfcn.h>

/* libavdevice brings some 150 more shared objects, so it is loaded only for cameras. Its major
 * version is always libavformat's. */
#define AVDEVICE_SONAME "libavdevice.so." AV_STRINGIFY(LIBAVFORMAT_VERSION_MAJOR)

static enum media_result register_devices(struct media_context *context)
{
    void *handle = dlopen(AVDEVICE_SONAME, RTLD_LAZY);
    void (*register_all)(void) = NULL;

    if (handle)
        *(void **)&register_all = dlsym(handle, "avdevice_register_all");
    if (!register_all)
        return media_fail(context, "cameras need FFmpeg's libavdevice: %s", dlerror());
    register_all();
    return MEDIA_OK;
}

enum media_result decoder_open_v4l2(const struct decoder_options *options, struct decoder **result)
{
    const struct source_spec *spec = options->spec;
    AVDictionary *settings = NULL;
    enum media_result status = decoder_new(options, result);

    if (!status)
        status = register_devices(options->context);
    if (status)
        return status;
    input_format *format = av_find_input_format("v4l2");
    if (!format)
        return media_fail(options->context, "this FFmpeg cannot read Video4Linux cameras");

    struct decoder *decoder = *result;
    decoder->finish = decoder_finish_live;
    if (spec->format)
        av_dict_set(&settings, "input_format", gpuring_format_name(spec->format), 0);
    if (spec->size.width)
        av_dict_set(&settings, "video_size",
                    text_format("%ux%u", spec->size.width, spec->size.height).chars, 0);
    decoder_add_rate(decoder, &settings);
    /* A blocking read of a camera would not answer an interrupt. */
    decoder->container->flags |= AVFMT_FLAG_NONBLOCK;
    return decoder_start(decoder, spec->path, format, settings);
}
