/* gpuringsrc: copies each frame of a ring into a buffer, and releases it at once. */
#include <errno.h>
#include <string.h>

#include "elements.h"
#include "properties.h"
#include "timeline.h"
#include "video.h"

struct _GstGpuringSrc {
    GstPushSrc parent;

    char *name, *group;
    gint role;
    gboolean newest, keep_waiting, live;

    struct gpuring_image image; /* the description behind caps */
    struct video video;
    struct timeline timeline;

    /* Other threads use these, so they change under the object's lock. */
    struct gpuring_consumer *consumer;
    int interrupted;
    GstCaps *caps;
    GstClockTime latency;
};

G_DEFINE_TYPE(GstGpuringSrc, gst_gpuring_src, GST_TYPE_PUSH_SRC)

#define PARENT_CLASS GST_BASE_SRC_CLASS(gst_gpuring_src_parent_class)

static void swap_consumer(GstGpuringSrc *self, struct gpuring_consumer *consumer)
{
    GST_OBJECT_LOCK(self);
    struct gpuring_consumer *old = self->consumer;
    self->consumer = consumer;
    if (consumer)
        gpuring_consumer_interrupt(consumer, self->interrupted);
    GST_OBJECT_UNLOCK(self);
    gpuring_consumer_free(old);
}

static int join(GstGpuringSrc *self)
{
    struct gpuring_options options = {.struct_size = sizeof options,
                                      .interrupt = &self->interrupted};
    struct gpuring_consumer_options reader = {
        .struct_size = sizeof reader,
        .role = self->role,
        .flags = GPURING_FOLLOW | (self->newest ? GPURING_START_NEWEST : 0),
        .max_holds = 1,
        .group = self->group,
    };
    struct gpuring_consumer *consumer;
    struct gpuring *ring;
    int result = gpuring_open(self->name, &options, GPURING_FOREVER, &ring);

    if (result < 0)
        return result;
    result = gpuring_consumer_new(ring, &reader, &consumer);
    if (result == 0)
        swap_consumer(self, consumer);
    gpuring_close(ring);
    return result;
}

static int next_frame(GstGpuringSrc *self, struct gpuring_frame **frame)
{
    for (;;) {
        int result = self->consumer ? 0 : join(self);

        if (result == 0)
            result = gpuring_acquire(self->consumer, GPURING_NO_STREAM, GPURING_FOREVER, frame);
        gboolean ended = result == -EPIPE || result == -EOWNERDEAD;
        if (result != -ESTALE && !(ended && self->keep_waiting))
            return result;
        self->timeline.unbroken = FALSE;
    }
}

/* Negotiates anew whenever the frames' description changes. */
static GstFlowReturn follow_description(GstGpuringSrc *self, const struct gpuring_desc *desc)
{
    const struct gpuring_image *image = &desc->image;

    if (desc->content != GPURING_IMAGE) {
        GST_ELEMENT_ERROR(self, STREAM, WRONG_TYPE,
                          ("The ring carries tensors or plain bytes, not images."), (NULL));
        return GST_FLOW_ERROR;
    }
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-*): the library clears what is
     * unused */
    if (self->caps && memcmp(image, &self->image, sizeof *image) == 0)
        return GST_FLOW_OK;

    GstCaps *caps = video_caps_for(image);
    if (!caps) {
        GST_ELEMENT_ERROR(self, STREAM, FORMAT,
                          ("GStreamer has no format for %ux%u %s.", image->width, image->height,
                           gpuring_format_name(image->format)),
                          (NULL));
        return GST_FLOW_ERROR;
    }
    GstClockTime duration = timeline_duration(image);
    GST_OBJECT_LOCK(self);
    gst_caps_take(&self->caps, caps);
    self->latency = GST_CLOCK_TIME_IS_VALID(duration) ? duration : 0;
    GST_OBJECT_UNLOCK(self);

    if (!gst_base_src_negotiate(GST_BASE_SRC(self))) {
        self->image = (struct gpuring_image){0};
        return GST_PAD_IS_FLUSHING(GST_BASE_SRC_PAD(self)) ? GST_FLOW_FLUSHING
                                                           : GST_FLOW_NOT_NEGOTIATED;
    }
    self->image = *image;
    if (self->live)
        gst_element_post_message(GST_ELEMENT(self), gst_message_new_latency(GST_OBJECT(self)));
    return GST_FLOW_OK;
}

static GstFlowReturn copy_frame(GstGpuringSrc *self, const struct gpuring_frame *frame,
                                GstBuffer **result)
{
    GstBaseSrc *base = GST_BASE_SRC(self);
    GstBuffer *buffer;
    GstMapInfo map;
    GstFlowReturn flow = PARENT_CLASS->alloc(base, 0, self->video.buffer_size, &buffer);
    const char *error = "A buffer cannot be mapped.";

    if (flow != GST_FLOW_OK)
        return flow;
    if (gst_buffer_map(buffer, &map, GST_MAP_WRITE)) {
        /* Row padding must not carry old heap contents into files. */
        if ((int64_t)map.size != gpuring_desc_size(&self->video.packed))
            memset(map.data, 0, map.size);
        int copied =
            gpuring_copy_out(frame, map.data, map.size, &self->video.layout, GPURING_NO_STREAM);
        error = copied < 0 ? gpuring_error() : NULL;
        gst_buffer_unmap(buffer, &map);
    }
    if (error) {
        GST_ELEMENT_ERROR(self, RESOURCE, READ, ("%s", error), (NULL));
        gst_buffer_unref(buffer);
        return GST_FLOW_ERROR;
    }
    timeline_stamp(&self->timeline, base, frame, buffer);
    if (frame->desc.image.interlace == GPURING_TOP_FIELD_FIRST)
        GST_BUFFER_FLAG_SET(buffer, GST_VIDEO_BUFFER_FLAG_TFF);
    *result = buffer;
    return GST_FLOW_OK;
}

static GstFlowReturn create(GstPushSrc *push, GstBuffer **buffer)
{
    GstGpuringSrc *self = GST_GPURING_SRC(push);
    struct gpuring_frame *frame;
    int result = next_frame(self, &frame);

    if (result == -ECANCELED)
        return GST_FLOW_FLUSHING;
    if (result == -EPIPE)
        return GST_FLOW_EOS;
    if (result != 0) {
        GST_ELEMENT_ERROR(self, RESOURCE, READ, ("%s", gpuring_error()), (NULL));
        return GST_FLOW_ERROR;
    }
    GstFlowReturn flow = follow_description(self, &frame->desc);
    if (flow == GST_FLOW_OK)
        flow = copy_frame(self, frame, buffer);
    gpuring_release(frame, GPURING_NO_STREAM);
    return flow;
}

/* A finished reader must not hold up a producer. Whatever ends the stream (the ring, num-buffers,
 * downstream, the application or an error), the streaming thread pushes EOS. */
static GstPadProbeReturn leave_at_eos(GstPad *pad G_GNUC_UNUSED, GstPadProbeInfo *info, void *self)
{
    if (GST_EVENT_TYPE(GST_PAD_PROBE_INFO_EVENT(info)) == GST_EVENT_EOS)
        swap_consumer(self, NULL);
    return GST_PAD_PROBE_OK;
}

static GstCaps *get_caps(GstBaseSrc *base, GstCaps *filter)
{
    GstGpuringSrc *self = GST_GPURING_SRC(base);
    GstCaps *caps = NULL;

    GST_OBJECT_LOCK(self);
    if (self->caps)
        caps = filter ? gst_caps_intersect_full(filter, self->caps, GST_CAPS_INTERSECT_FIRST)
                      : gst_caps_ref(self->caps);
    GST_OBJECT_UNLOCK(self);
    return caps ? caps : PARENT_CLASS->get_caps(base, filter);
}

/* There is nothing to agree on until the first frame has told its format. */
static gboolean negotiate(GstBaseSrc *base)
{
    return !GST_GPURING_SRC(base)->caps || PARENT_CLASS->negotiate(base);
}

static gboolean set_caps(GstBaseSrc *base, GstCaps *caps)
{
    return video_from_caps(&GST_GPURING_SRC(base)->video, caps);
}

/* A pool of plain buffers with the default strides, which every element understands. */
static gboolean decide_allocation(GstBaseSrc *base, GstQuery *query)
{
    GstGpuringSrc *self = GST_GPURING_SRC(base);

    while (gst_query_get_n_allocation_pools(query) > 0)
        gst_query_remove_nth_allocation_pool(query, 0);
    while (gst_query_get_n_allocation_params(query) > 0)
        gst_query_remove_nth_allocation_param(query, 0);
    if (self->caps)
        gst_query_add_allocation_pool(query, NULL, self->video.buffer_size, 0, 0);
    return PARENT_CLASS->decide_allocation(base, query);
}

static gboolean answer_query(GstBaseSrc *base, GstQuery *query)
{
    GstGpuringSrc *self = GST_GPURING_SRC(base);

    if (GST_QUERY_TYPE(query) != GST_QUERY_LATENCY || !self->live)
        return PARENT_CLASS->query(base, query);
    GST_OBJECT_LOCK(self);
    gst_query_set_latency(query, TRUE, self->latency, GST_CLOCK_TIME_NONE);
    GST_OBJECT_UNLOCK(self);
    return TRUE;
}

static gboolean interrupt(GstGpuringSrc *self, int on)
{
    GST_OBJECT_LOCK(self);
    g_atomic_int_set(&self->interrupted, on);
    if (self->consumer)
        gpuring_consumer_interrupt(self->consumer, on);
    GST_OBJECT_UNLOCK(self);
    return TRUE;
}

static gboolean unlock(GstBaseSrc *base)
{
    return interrupt(GST_GPURING_SRC(base), TRUE);
}

static gboolean unlock_stop(GstBaseSrc *base)
{
    return interrupt(GST_GPURING_SRC(base), FALSE);
}

static gboolean start(GstBaseSrc *base)
{
    GstGpuringSrc *self = GST_GPURING_SRC(base);

    if (!self->name) {
        GST_ELEMENT_ERROR(self, RESOURCE, SETTINGS, ("Set the \"ring\" property to a name."),
                          (NULL));
        return FALSE;
    }
    if ((self->role == GPURING_WORKER) != (self->group != NULL)) {
        GST_ELEMENT_ERROR(self, RESOURCE, SETTINGS,
                          ("role=worker and the \"group\" property go together."), (NULL));
        return FALSE;
    }
    self->timeline = (struct timeline){0};
    return interrupt(self, FALSE);
}

static gboolean stop(GstBaseSrc *base)
{
    GstGpuringSrc *self = GST_GPURING_SRC(base);

    swap_consumer(self, NULL);
    GST_OBJECT_LOCK(self);
    gst_clear_caps(&self->caps);
    GST_OBJECT_UNLOCK(self);
    return TRUE;
}

static void apply_live(GstGpuringSrc *self)
{
    gst_base_src_set_live(GST_BASE_SRC(self), self->live);
}

static void gst_gpuring_src_init(GstGpuringSrc *self)
{
    gst_base_src_set_format(GST_BASE_SRC(self), GST_FORMAT_TIME);
    gst_pad_add_probe(GST_BASE_SRC_PAD(self), GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, leave_at_eos,
                      self, NULL);
    g_signal_connect(self, "notify::is-live", G_CALLBACK(apply_live), NULL);
}

#define ADD(field, spec) properties_add(class, offsetof(GstGpuringSrc, field), spec)

static void install_properties(GObjectClass *class)
{
    static const GEnumValue roles[] = {
        {GPURING_LOSSLESS, "Every frame; the producer waits for it", "lossless"},
        {GPURING_LOSSY, "Frames in order, losing the oldest when a ring behind", "lossy"},
        {GPURING_LATEST, "The newest frame", "latest"},
        {GPURING_WORKER, "A share of a group's frames", "worker"},
        {0},
    };
    GType role_type = g_enum_register_static("GstGpuringRole", roles);

    ADD(name, g_param_spec_string("ring", "Ring", "Name of the ring", NULL, PROPERTY_FLAGS));
    ADD(role, g_param_spec_enum("role", "Role", "Which frames to read", role_type, GPURING_LOSSLESS,
                                PROPERTY_FLAGS));
    ADD(group,
        g_param_spec_string("group", "Group", "Name of a worker's group", NULL, PROPERTY_FLAGS));
    ADD(newest, g_param_spec_boolean("newest", "Newest", "Start at the newest frame, not the next",
                                     FALSE, PROPERTY_FLAGS));
    ADD(keep_waiting, g_param_spec_boolean("keep-waiting", "Keep waiting",
                                           "Wait for another producer after one ends or crashes",
                                           FALSE, PROPERTY_FLAGS));
    ADD(live, g_param_spec_boolean("is-live", "Is live",
                                   "Act as a live source, and time frames on the pipeline's clock",
                                   FALSE, PROPERTY_FLAGS));
}

static void gst_gpuring_src_class_init(GstGpuringSrcClass *class)
{
    GstElementClass *element = GST_ELEMENT_CLASS(class);
    GstBaseSrcClass *base = GST_BASE_SRC_CLASS(class);

    install_properties(G_OBJECT_CLASS(class));
    video_add_pad_template(element, "src", GST_PAD_SRC);
    gst_element_class_set_static_metadata(element, "gpuring source", "Source/Video",
                                          "Reads video from a ring that other processes share",
                                          PACKAGE_NAME);
    base->start = start;
    base->stop = stop;
    base->get_caps = get_caps;
    base->negotiate = negotiate;
    base->set_caps = set_caps;
    base->decide_allocation = decide_allocation;
    base->query = answer_query;
    base->unlock = unlock;
    base->unlock_stop = unlock_stop;
    GST_PUSH_SRC_CLASS(class)->create = create;
}
