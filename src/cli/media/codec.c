#include "media/codec.h"

#include "common/console.h"

enum status decoder_require(const char *name)
{
    if (!codec_problem())
        return STATUS_OK;
    return fail("%s is not Y4M, and %s. For raw frames give --format and --size; for anything "
                "else, pipe it through 'ffmpeg -i FILE -f yuv4mpegpipe -'",
                name, codec_problem());
}

enum status encoder_require(void)
{
    if (!codec_problem())
        return STATUS_OK;
    return fail("cannot write PNG or JPEG, since %s. Name a .y4m or .raw file", codec_problem());
}
