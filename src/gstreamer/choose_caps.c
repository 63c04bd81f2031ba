#include "choose_caps.h"

#include "gpu.h"
#include "video.h"

gboolean choose_caps_wants_gpu(GstPad *pad)
{
    if (!gpu_is_supported())
        return FALSE;
    g_autoptr(GstCaps) peer = gst_pad_peer_query_caps(pad, NULL);
    g_autoptr(GstCaps) gpu = video_caps_in_memory(peer, TRUE);
    return !gst_caps_is_empty(gpu);
}

/* Muxers refuse a change of caps, so a stream with any interlaced frame is mixed, as decoders make
 * it. Buffer flags then tell the frames apart. */
static GstCaps *choose_interlacing(const GstCaps *taken, const struct gpuring_image *image,
                                   gboolean on_gpu, gboolean mixed)
{
    for (int second = 0; second < 2; second++) {
        GstCaps *caps = video_caps_for(image, on_gpu, second ? !mixed : mixed);

        if (!caps || gst_caps_can_intersect(caps, taken))
            return caps;
        gst_caps_unref(caps);
    }
    return NULL;
}

GstCaps *choose_caps(GstPad *pad, const struct gpuring_image *image, gboolean on_gpu,
                     gboolean mixed)
{
    g_autoptr(GstCaps) peer = gst_pad_peer_query_caps(pad, NULL);
    g_autoptr(GstCaps) gpu = video_caps_in_memory(peer, TRUE);
    GstCaps *caps = choose_interlacing(on_gpu ? gpu : peer, image, on_gpu, mixed);

    if (!caps)
        caps = choose_interlacing(on_gpu ? peer : gpu, image, !on_gpu, mixed);
    return caps ? caps : video_caps_for(image, FALSE, FALSE);
}
