#include "toolkit/media_io.h"

#include "media/decode_gpu.h"
#include "toolkit/console.h"
#include "toolkit/signals.h"
#include "toolkit/text.h"

static void print_notice(void *user, enum media_notice kind, const char *text)
{
    (void)user;
    if (kind == MEDIA_WAITING)
        progress("%s", text);
    else
        say("%s", text);
}

enum status media_io_begin(struct media_context *context)
{
    enum status status = check_media(context, media_context_init(context, print_notice, NULL));

    if (!status)
        signals_watch_media(context);
    return status;
}

void media_io_end(struct media_context *context)
{
    signals_watch_media(NULL);
    media_context_close(context);
}

enum status check_media(const struct media_context *context, enum media_result result)
{
    if (result == MEDIA_OK)
        return STATUS_OK;
    if (result == MEDIA_END)
        return STATUS_END;
    if (result == MEDIA_USAGE)
        return fail_usage("%s", context->message);
    fail("%s", context->message);
    return result == MEDIA_TIMEOUT ? STATUS_TIMEOUT : STATUS_ERROR;
}

enum status media_io_open_gpu(struct media_context *context, enum decode_choice decode,
                              const struct ring_options *ring, struct gpu **gpu)
{
    enum media_result result = ring_options_check(context, ring);

    *gpu = NULL;
    if (result || decode == DECODE_CPU)
        return check_media(context, result);
    if (decode == DECODE_AUTO && ring->memory == MEMORY_HOST) {
        say("decoding on the CPU, since the frames go to host memory");
        return STATUS_OK;
    }
    return check_media(context, decode_gpu_open(context, decode, ring->gpu, gpu));
}

enum status media_io_write_frame(struct output *output, const struct picture *picture)
{
    const struct gpuring_desc *desc = &picture->desc;

    if (!output->file.started && desc->content == GPURING_IMAGE &&
        desc->image.orientation > GPURING_UPRIGHT)
        say("only PNG, JPEG and videos are turned upright: in other programs, %s",
            text_orientation(desc->image.orientation));

    enum status status = check_media(output->context, output_write_frame(output, picture));

    if (output->cut_back)
        say("%s ends at the last whole frame", output->file.name);
    return status;
}

enum status media_io_close_output(struct output *output, enum status status)
{
    enum media_result result = output_close(output, status == STATUS_OK);

    return result && exit_code(status) == 0 ? check_media(output->context, result) : status;
}
