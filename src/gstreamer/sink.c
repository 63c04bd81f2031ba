/* gpuringsink: copies each buffer into a slot of a ring, and publishes it. */
#include <errno.h>

#include "elements.h"
#include "properties.h"
#include "video.h"

enum { MEMORY_AUTO = -1 };

struct _GstGpuringSink {
    GstBaseSink parent;

    char *name, *gpu, *unix_group;
    gint memory;
    guint slots, stages, wait_consumers;
    guint64 slot_size;
    gboolean replace, drop;

    struct video video;
    struct gpuring *ring;
    struct gpuring_memory ring_memory;
    gboolean consumers_joined;
    uint64_t frames_seen;

    /* unlock() uses these from another thread, so they change under the object's lock. */
    struct gpuring_producer *producer;
    int interrupted;
};

G_DEFINE_TYPE(GstGpuringSink, gst_gpuring_sink, GST_TYPE_BASE_SINK)

static void swap_producer(GstGpuringSink *self, struct gpuring_producer *producer)
{
    GST_OBJECT_LOCK(self);
    struct gpuring_producer *old = self->producer;
    self->producer = producer;
    if (producer)
        gpuring_producer_interrupt(producer, self->interrupted);
    GST_OBJECT_UNLOCK(self);
    gpuring_producer_free(old);
}

static void warn_of_fallback(GstGpuringSink *self, struct gpuring *ring)
{
    struct gpuring_memory memory = {.struct_size = sizeof memory};
    struct gpuring_status status = {.struct_size = sizeof status};

    gpuring_get_memory(ring, &memory);
    gpuring_get_status(ring, &status);
    if (memory.kind == GPURING_MEMORY_HOST && status.origin == GPURING_CREATED)
        GST_ELEMENT_WARNING(self, RESOURCE, NOT_FOUND, ("Using host memory: %s", gpuring_error()),
                            (NULL));
}

static int create_ring(GstGpuringSink *self, uint64_t frame_size, struct gpuring **ring)
{
    struct gpuring_options options = {
        .struct_size = sizeof options,
        .flags = self->replace ? GPURING_REPLACE : 0,
        .interrupt = &self->interrupted,
        .slot_size = MAX(self->slot_size, frame_size),
        .slots = self->slots,
        .stages = self->stages,
        .gpu = self->gpu,
        .unix_group = self->unix_group,
    };

    if (self->memory == MEMORY_AUTO)
        options.flags |= GPURING_AUTO_MEMORY;
    else
        options.memory = self->memory;
    /* A ring that this element has outgrown is its own to replace. */
    if (self->ring)
        options.flags |= GPURING_REPLACE | GPURING_INHERIT;
    int result = gpuring_create(self->name, &options, ring);
    if (result == 0 && self->memory == MEMORY_AUTO)
        warn_of_fallback(self, *ring);
    return result;
}

/* Becomes a producer of a ring whose slots fit the current caps. */
static int join(GstGpuringSink *self)
{
    uint64_t frame_size = gpuring_desc_size(&self->video.packed);
    struct gpuring_memory memory = {.struct_size = sizeof memory};
    struct gpuring_producer *producer;
    struct gpuring *ring;
    int result;

    if (self->producer && frame_size <= self->ring_memory.slot_size)
        return 0;
    if ((result = create_ring(self, frame_size, &ring)) < 0)
        return result;
    if ((result = gpuring_get_memory(ring, &memory)) < 0 ||
        (result = gpuring_producer_new(ring, NULL, &producer)) < 0) {
        gpuring_close(ring);
        return result;
    }
    /* The old producer leaves last, so its readers see a replacement and not an end. */
    swap_producer(self, producer);
    gpuring_close(self->ring);
    self->ring = ring;
    self->ring_memory = memory;
    self->consumers_joined = FALSE;
    return 0;
}

static int fill(GstGpuringSink *self, struct gpuring_frame *frame, GstBuffer *buffer,
                const GstMapInfo *map)
{
    struct gpuring_image layout = video_buffer_layout(&self->video, buffer);
    GstClockTime time = GST_BUFFER_PTS(buffer);

    /* filesrc, and appsrc by default, count bytes and have no running time. */
    if (self->parent.segment.format == GST_FORMAT_TIME)
        time = gst_segment_to_running_time(&self->parent.segment, GST_FORMAT_TIME, time);
    frame->desc = self->video.packed;
    frame->desc.image.interlace = video_buffer_interlace(&self->video, buffer);
    frame->source_number = self->frames_seen;
    frame->source_time_ns = GST_CLOCK_TIME_IS_VALID(time) ? (int64_t)time : GPURING_NO_TIME;
    return gpuring_copy_in(frame, map->data, map->size, &layout, GPURING_NO_STREAM);
}

static int send_buffer(GstGpuringSink *self, GstBuffer *buffer, const GstMapInfo *map)
{
    struct gpuring_frame *frame;
    int result = join(self);

    if (result == 0 && !self->consumers_joined)
        result =
            gpuring_producer_wait_consumers(self->producer, self->wait_consumers, GPURING_FOREVER);
    if (result < 0)
        return result;
    self->consumers_joined = TRUE;

    result = gpuring_reserve(self->producer, self->drop ? 0 : GPURING_FOREVER, &frame);
    if (result == -ETIMEDOUT)
        return gpuring_producer_drop(self->producer);
    if (result < 0)
        return result;
    if ((result = fill(self, frame, buffer, map)) < 0) {
        gpuring_cancel(frame, GPURING_NO_STREAM);
        return result;
    }
    return gpuring_publish(frame, GPURING_NO_STREAM);
}

static GstFlowReturn render(GstBaseSink *base, GstBuffer *buffer)
{
    GstGpuringSink *self = GST_GPURING_SINK(base);
    GstFlowReturn flow = GST_FLOW_OK;
    GstMapInfo map;
    int result;

    if (self->video.buffer_size == 0) {
        GST_ELEMENT_ERROR(self, CORE, NEGOTIATION, ("The input has no video caps."),
                          ("Put a decoder or rawvideoparse before gpuringsink."));
        return GST_FLOW_NOT_NEGOTIATED;
    }
    if (!gst_buffer_map(buffer, &map, GST_MAP_READ)) {
        GST_ELEMENT_ERROR(self, RESOURCE, READ, ("A buffer cannot be mapped."), (NULL));
        return GST_FLOW_ERROR;
    }
    /* Pausing interrupts a wait too. The buffer is then sent when playing resumes. */
    while ((result = send_buffer(self, buffer, &map)) == -ECANCELED)
        if ((flow = gst_base_sink_wait_preroll(base)) != GST_FLOW_OK)
            break;
    if (result < 0 && result != -ECANCELED) {
        GST_ELEMENT_ERROR(self, RESOURCE, WRITE, ("%s", gpuring_error()), (NULL));
        flow = GST_FLOW_ERROR;
    }
    gst_buffer_unmap(buffer, &map);
    self->frames_seen++;
    return flow;
}

static gboolean set_caps(GstBaseSink *base, GstCaps *caps)
{
    struct video video;

    if (!video_from_caps(&video, caps))
        return FALSE;
    GST_GPURING_SINK(base)->video = video;
    return TRUE;
}

/* Any strides will do, so upstream need not repack its buffers. */
static gboolean propose_allocation(GstBaseSink *base G_GNUC_UNUSED, GstQuery *query)
{
    gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL);
    return TRUE;
}

static gboolean handle_event(GstBaseSink *base, GstEvent *event)
{
    if (GST_EVENT_TYPE(event) == GST_EVENT_EOS)
        swap_producer(GST_GPURING_SINK(base), NULL);
    return GST_BASE_SINK_CLASS(gst_gpuring_sink_parent_class)->event(base, event);
}

static gboolean interrupt(GstGpuringSink *self, int on)
{
    GST_OBJECT_LOCK(self);
    g_atomic_int_set(&self->interrupted, on);
    if (self->producer)
        gpuring_producer_interrupt(self->producer, on);
    GST_OBJECT_UNLOCK(self);
    return TRUE;
}

static gboolean unlock(GstBaseSink *base)
{
    return interrupt(GST_GPURING_SINK(base), TRUE);
}

static gboolean unlock_stop(GstBaseSink *base)
{
    return interrupt(GST_GPURING_SINK(base), FALSE);
}

static gboolean start(GstBaseSink *base)
{
    GstGpuringSink *self = GST_GPURING_SINK(base);

    if (!self->name) {
        GST_ELEMENT_ERROR(self, RESOURCE, SETTINGS, ("Set the \"ring\" property to a name."),
                          (NULL));
        return FALSE;
    }
    self->video = (struct video){0};
    self->frames_seen = 0;
    return interrupt(self, FALSE);
}

static gboolean stop(GstBaseSink *base)
{
    GstGpuringSink *self = GST_GPURING_SINK(base);

    swap_producer(self, NULL);
    gpuring_close(self->ring);
    self->ring = NULL;
    return TRUE;
}

static void gst_gpuring_sink_init(GstGpuringSink *self)
{
    /* A frame goes out as soon as it comes in, and its buffer straight back to the camera. */
    gst_base_sink_set_sync(&self->parent, FALSE);
    gst_base_sink_set_last_sample_enabled(&self->parent, FALSE);
}

#define ADD(field, spec) properties_add(class, offsetof(GstGpuringSink, field), spec)

static void install_properties(GObjectClass *class)
{
    static const GEnumValue memories[] = {
        {MEMORY_AUTO, "An existing ring's, else the GPU, else the host with a warning", "auto"},
        {GPURING_MEMORY_DEVICE, "GPU memory", "device"},
        {GPURING_MEMORY_HOST, "Host memory", "host"},
        {0},
    };
    GType memory_type = g_enum_register_static("GstGpuringMemory", memories);

    ADD(name, g_param_spec_string("ring", "Ring", "Name of the ring", NULL, PROPERTY_FLAGS));
    ADD(memory, g_param_spec_enum("memory", "Memory", "Where the slots lie", memory_type,
                                  MEMORY_AUTO, PROPERTY_FLAGS));
    ADD(gpu, g_param_spec_string("gpu", "GPU", "Ordinal or UUID of the GPU", NULL, PROPERTY_FLAGS));
    ADD(slots, g_param_spec_uint("slots", "Slots", "Number of slots (0: 10, or an existing ring's)",
                                 0, 4096, 0, PROPERTY_FLAGS));
    ADD(slot_size, g_param_spec_uint64("slot-size", "Slot size",
                                       "Least bytes in a slot, to leave room for larger frames", 0,
                                       G_MAXUINT64, 0, PROPERTY_FLAGS));
    ADD(stages, g_param_spec_uint("stages", "Stages", "Stages that each frame passes through", 0,
                                  15, 0, PROPERTY_FLAGS));
    ADD(unix_group, g_param_spec_string("unix-group", "Unix group", "Group of users to let in",
                                        NULL, PROPERTY_FLAGS));
    ADD(replace,
        g_param_spec_boolean("replace", "Replace", "Supersede an incompatible ring of this name",
                             FALSE, PROPERTY_FLAGS));
    ADD(wait_consumers, g_param_spec_uint("wait-consumers", "Wait for consumers",
                                          "Consumers to wait for before a ring's first frame", 0,
                                          61, 0, PROPERTY_FLAGS));
    ADD(drop, g_param_spec_boolean("drop", "Drop",
                                   "Drop new frames while the ring is full, instead of waiting",
                                   FALSE, PROPERTY_FLAGS));
}

static void gst_gpuring_sink_class_init(GstGpuringSinkClass *class)
{
    GstElementClass *element = GST_ELEMENT_CLASS(class);
    GstBaseSinkClass *base = GST_BASE_SINK_CLASS(class);

    install_properties(G_OBJECT_CLASS(class));
    video_add_pad_template(element, "sink", GST_PAD_SINK);
    gst_element_class_set_static_metadata(element, "gpuring sink", "Sink/Video",
                                          "Publishes video on a ring that other processes share",
                                          PACKAGE_NAME);
    base->start = start;
    base->stop = stop;
    base->set_caps = set_caps;
    base->propose_allocation = propose_allocation;
    base->render = render;
    base->event = handle_event;
    base->unlock = unlock;
    base->unlock_stop = unlock_stop;
}
