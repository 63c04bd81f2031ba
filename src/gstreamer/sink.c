/* gpuringsink: publishes each buffer on a ring, where it lies or else by one copy. */
#include <errno.h>

#include "annotations.h"
#include "elements.h"
#include "parts.h"
#include "progress.h"
#include "properties.h"
#include "repack.h"
#include "video.h"
#include "watch.h"
#include "writer.h"

struct _GstGpuringSink {
    GstBaseSink parent;

    struct writer writer;
    struct watch watch;
    GstCudaContext *context;

    struct repacker repacker;
    struct video video; /* as the repacker gives it */
    enum gpuring_orientation orientation;
    uint64_t frames_seen;
    struct gaps gaps;
    gboolean warned_of_metadata, warned_of_parts;
};

G_DEFINE_TYPE(GstGpuringSink, gst_gpuring_sink, GST_TYPE_BASE_SINK)

#define PARENT_CLASS GST_BASE_SINK_CLASS(gst_gpuring_sink_parent_class)

GST_DEBUG_CATEGORY_STATIC(category);
#define GST_CAT_DEFAULT category

/* Not an errno. */
enum { CANNOT_MAP = -10000 };

/* A buffer's parts, if the ring can hold them. */
static const GArray *parts_of(GstGpuringSink *self, GstBuffer *buffer)
{
    const GArray *parts = parts_from_fields(annotations_fields(buffer));
    guint64 size = parts_frame_size(parts, &self->video.packed);

    if (size <= self->writer.lender->memory.max_slot_size)
        return parts;
    if (!self->warned_of_parts)
        GST_ELEMENT_WARNING(self, RESOURCE, NO_SPACE_LEFT,
                            ("A frame's other parts are left out, since they need slots of "
                             "%" G_GUINT64_FORMAT " bytes and the ring cannot grow to that.",
                             size),
                            (NULL));
    self->warned_of_parts = TRUE;
    return NULL;
}

static uint64_t frame_size(GstGpuringSink *self, GstBuffer *buffer)
{
    return parts_frame_size(parts_of(self, buffer), &self->video.packed);
}

static int describe(GstGpuringSink *self, struct gpuring_frame *frame, GstBuffer *buffer)
{
    struct gpuring_desc desc = self->video.packed;
    GstClockTime time = GST_BUFFER_PTS(buffer);

    /* filesrc, and appsrc by default, count bytes and have no running time. */
    if (self->parent.segment.format == GST_FORMAT_TIME)
        time = gst_segment_to_running_time(&self->parent.segment, GST_FORMAT_TIME, time);
    desc.image.interlace = video_buffer_interlace(&self->video, buffer);
    desc.image.orientation = self->orientation;
    frame->source_number = self->frames_seen;
    frame->source_time_ns = GST_CLOCK_TIME_IS_VALID(time) ? (int64_t)time : GPURING_NO_TIME;

    gsize left_out = annotations_to_frame(buffer, frame);
    if (left_out && !self->warned_of_metadata)
        GST_ELEMENT_WARNING(self, RESOURCE, NO_SPACE_LEFT,
                            ("Metadata of %zu bytes is left out, since the ring has room for %u: "
                             "set \"metadata-size\".",
                             left_out, frame->metadata_capacity),
                            (NULL));
    self->warned_of_metadata |= left_out > 0;
    return parts_copy_in(self->writer.lender->ring, frame, &desc, parts_of(self, buffer));
}

/* Publishes a frame, unless writing it gave an error. Either way the frame goes back. */
static int finish(struct gpuring_frame *frame, int error, gpuring_stream stream)
{
    int result = error ? error : gpuring_publish(frame, stream);

    if (error || result == -EINVAL)
        gpuring_cancel(frame, stream);
    return result;
}

static int publish_copy(GstGpuringSink *self, GstBuffer *buffer, GstBuffer *pixels,
                        const GstMapInfo *map, gpuring_stream stream)
{
    struct gpuring_image layout = video_buffer_layout(&self->video, pixels);
    struct gpuring_frame *frame;
    int result = writer_reserve(&self->writer, frame_size(self, buffer), &frame);

    if (result == -ETIMEDOUT)
        return gpuring_producer_drop(self->writer.producer);
    if (result < 0)
        return result;
    GST_LOG_OBJECT(self, "copying into slot %u", frame->slot);
    if ((result = describe(self, frame, buffer)) == 0)
        result = gpuring_copy_in(frame, map->data, map->size, &layout, stream);
    return finish(frame, result, stream);
}

static int publish_from_gpu(GstGpuringSink *self, GstBuffer *buffer, const GstMapInfo *map,
                            gpuring_stream stream)
{
    struct gpuring_frame *frame =
        lender_take_back(self->writer.lender, buffer, &self->video.info, frame_size(self, buffer));

    if (!frame)
        return publish_copy(self, buffer, buffer, map, stream);
    GST_LOG_OBJECT(self, "publishing slot %u in place", frame->slot);
    return finish(frame, describe(self, frame, buffer), stream);
}

static int count_missing(GstGpuringSink *self, guint64 count)
{
    return count && self->writer.producer ? gpuring_producer_drop_many(self->writer.producer, count)
                                          : 0;
}

static int send_buffer(GstGpuringSink *self, GstBuffer *buffer)
{
    gpuring_stream stream;
    GstMapInfo map;
    int result = writer_join(&self->writer, gpuring_desc_size(&self->video.packed),
                             self->video.on_gpu ? self->context : NULL);

    if (result == 0)
        result = count_missing(self, gaps_take_before(&self->gaps, annotations_fields(buffer)));
    if (result < 0)
        return result;
    const struct lender *lender = self->writer.lender;
    GstBuffer *pixels = repacker_run(&self->repacker, buffer);
    if (pixels == buffer && gpu_map(buffer, lender->context, GST_MAP_READ, &map, &stream)) {
        result = publish_from_gpu(self, buffer, &map, stream);
        /* The owner of memory that has no stream takes its readers' work to be done. */
        if (result == 0 && !stream)
            result = gpuring_stream_sync(lender->ring, stream);
        gst_memory_unmap(map.memory, &map);
    } else if (pixels && gst_buffer_map(pixels, &map, GST_MAP_READ)) {
        result = publish_copy(self, buffer, pixels, &map, GPURING_NO_STREAM);
        gst_buffer_unmap(pixels, &map);
    } else {
        result = CANNOT_MAP;
    }
    return result;
}

static GstFlowReturn render(GstBaseSink *base, GstBuffer *buffer)
{
    GstGpuringSink *self = GST_GPURING_SINK(base);
    GstFlowReturn flow = GST_FLOW_OK;
    int result;

    if (self->video.info.size == 0) {
        GST_ELEMENT_ERROR(self, CORE, NEGOTIATION, ("The input has no video caps."),
                          ("Put a decoder or rawvideoparse before gpuringsink."));
        return GST_FLOW_NOT_NEGOTIATED;
    }
    /* Pausing interrupts a wait too. The buffer is then sent when playing resumes. */
    while ((result = send_buffer(self, buffer)) == -ECANCELED)
        if ((flow = gst_base_sink_wait_preroll(base)) != GST_FLOW_OK)
            break;
    if (result < 0 && result != -ECANCELED) {
        GST_ELEMENT_ERROR(
            self, RESOURCE, WRITE,
            ("%s", result == CANNOT_MAP ? "A buffer cannot be mapped." : gpuring_error()), (NULL));
        writer_fail(&self->writer);
        flow = GST_FLOW_ERROR;
    }
    self->frames_seen++;
    return flow;
}

/* For a host ring, upstream downloads with one copy fewer than the sink could. */
static GstCaps *get_caps(GstBaseSink *base, GstCaps *filter)
{
    g_autoptr(GstCaps) all = gst_pad_get_pad_template_caps(GST_BASE_SINK_PAD(base));
    gboolean on_host = GST_GPURING_SINK(base)->writer.memory == GPURING_MEMORY_HOST;
    g_autoptr(GstCaps) caps = on_host ? video_caps_in_memory(all, FALSE) : gst_caps_ref(all);

    return filter ? gst_caps_intersect_full(filter, caps, GST_CAPS_INTERSECT_FIRST)
                  : gst_caps_ref(caps);
}

static gboolean set_caps(GstBaseSink *base, GstCaps *caps)
{
    GstGpuringSink *self = GST_GPURING_SINK(base);
    struct repacker repacker = {0};
    g_autoptr(GstCaps) repacked = repacker_set_caps(&repacker, caps);
    struct video video;

    if (!video_from_caps(&video, repacked) ||
        (video.on_gpu && !gpu_find_context(GST_ELEMENT(self), &self->context))) {
        repacker_clear(&repacker);
        return FALSE;
    }
    repacker_clear(&self->repacker);
    self->repacker = repacker;
    self->video = video;
    return TRUE;
}

/* Rows are packed whoever writes them, so that readers need not know how a frame came. */
static GstBuffer *lend(GstElement *element, const GstVideoInfo *info, GstCudaStream *stream)
{
    GstVideoInfo packed = *info;

    if (!video_pack(&packed) || !gpu_can_write(&packed))
        return NULL;
    return writer_lend(&GST_GPURING_SINK(element)->writer, &packed, stream);
}

static gboolean propose_allocation(GstBaseSink *base, GstQuery *query)
{
    GstGpuringSink *self = GST_GPURING_SINK(base);
    struct video video;
    gboolean needs_pool;
    GstCaps *caps;

    /* Any strides will do, so upstream need not repack its buffers. */
    gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL);
    gst_query_parse_allocation(query, &caps, &needs_pool);
    if (!needs_pool || !caps || !gst_caps_is_fixed(caps) || !video_from_caps(&video, caps) ||
        !video.on_gpu)
        return TRUE;
    return gpu_find_context(GST_ELEMENT(self), &self->context) &&
           gpu_propose_pool(query, self->context, GST_ELEMENT(self), lend);
}

static gboolean handle_event(GstBaseSink *base, GstEvent *event)
{
    GstGpuringSink *self = GST_GPURING_SINK(base);
    struct ending ending = gaps_read_ending(&self->gaps, event);

    annotations_read_orientation(event, &self->orientation);
    if (ending.failed)
        writer_fail(&self->writer);
    /* Where EOS follows, elements may send buffers that they have held back before it. */
    if (GST_EVENT_TYPE(event) == GST_EVENT_EOS || (ending.failed && ending.goes_on)) {
        count_missing(self, gaps_take_rest(&self->gaps));
        writer_end(&self->writer);
    }
    return PARENT_CLASS->event(base, event);
}

static gboolean answer_query(GstBaseSink *base, GstQuery *query)
{
    return gpu_answer_query(GST_ELEMENT(base), query, GST_GPURING_SINK(base)->context) ||
           PARENT_CLASS->query(base, query);
}

static void set_context(GstElement *element, GstContext *context)
{
    gpu_set_context(element, context, &GST_GPURING_SINK(element)->context);
    GST_ELEMENT_CLASS(PARENT_CLASS)->set_context(element, context);
}

static gboolean unlock(GstBaseSink *base)
{
    writer_interrupt(&GST_GPURING_SINK(base)->writer, TRUE);
    return TRUE;
}

static gboolean unlock_stop(GstBaseSink *base)
{
    writer_interrupt(&GST_GPURING_SINK(base)->writer, FALSE);
    return TRUE;
}

static void note_error(GstElement *element)
{
    writer_fail(&GST_GPURING_SINK(element)->writer);
}

static gboolean start_stream(GstGpuringSink *self)
{
    if (!self->writer.name) {
        GST_ELEMENT_ERROR(self, RESOURCE, SETTINGS, ("Set the \"ring\" property to a name."),
                          (NULL));
        return FALSE;
    }
    self->video = (struct video){0};
    self->orientation = GPURING_ORIENTATION_UNKNOWN;
    self->frames_seen = 0;
    self->gaps = (struct gaps){0};
    self->warned_of_metadata = self->warned_of_parts = FALSE;
    watch_start(&self->watch, GST_ELEMENT(self), note_error);
    return unlock_stop(&self->parent);
}

/* GstBaseSink's start() and stop() come only between NULL and READY, but properties may change in
 * READY. */
static GstStateChangeReturn change_state(GstElement *element, GstStateChange change)
{
    GstGpuringSink *self = GST_GPURING_SINK(element);

    if (change == GST_STATE_CHANGE_READY_TO_PAUSED && !start_stream(self))
        return GST_STATE_CHANGE_FAILURE;
    GstStateChangeReturn result = GST_ELEMENT_CLASS(PARENT_CLASS)->change_state(element, change);
    if (change == GST_STATE_CHANGE_PAUSED_TO_READY ||
        (change == GST_STATE_CHANGE_READY_TO_PAUSED && result == GST_STATE_CHANGE_FAILURE)) {
        watch_stop(&self->watch);
        count_missing(self, gaps_take_rest(&self->gaps));
        writer_leave(&self->writer);
        repacker_clear(&self->repacker);
    }
    if (change == GST_STATE_CHANGE_READY_TO_NULL)
        gst_clear_object(&self->context);
    return result;
}

static void finalize(GObject *object)
{
    GstGpuringSink *self = GST_GPURING_SINK(object);

    g_mutex_clear(&self->writer.lock);
    gst_clear_object(&self->context);
    G_OBJECT_CLASS(PARENT_CLASS)->finalize(object);
}

static void gst_gpuring_sink_init(GstGpuringSink *self)
{
    self->writer.element = GST_ELEMENT(self);
    g_mutex_init(&self->writer.lock);
    /* A frame goes out as soon as it comes in, and its buffer straight back to the camera. */
    gst_base_sink_set_sync(&self->parent, FALSE);
    gst_base_sink_set_last_sample_enabled(&self->parent, FALSE);
}

#define ADD(field, spec) properties_add(class, offsetof(GstGpuringSink, writer.field), spec)
#define IF_ZERO(value) " (0: " G_STRINGIFY(value) ", or an existing ring's)"

static void install_properties(GObjectClass *class)
{
    static const GEnumValue memories[] = {
        {MEMORY_AUTO, "An existing ring's, else the GPU, else the host with a warning", "auto"},
        {GPURING_MEMORY_DEVICE, "GPU memory", "device"},
        {GPURING_MEMORY_HOST, "Host memory", "host"},
        {0},
    };
    static const GEnumValue lives[] = {
        {LIVE_AUTO, "If upstream is live, and \"drop\" is not set", "auto"},
        {FALSE, "Wait for a slow reader", "false"},
        {TRUE, "A slow reader loses its own oldest frames", "true"},
        {0},
    };
    GType live_type = g_enum_register_static("GstGpuringLive", lives);
    GType memory_type = g_enum_register_static("GstGpuringMemory", memories);

    ADD(name, g_param_spec_string("ring", "Ring", "Name of the ring", NULL, PROPERTY_FLAGS));
    ADD(memory, g_param_spec_enum("memory", "Memory", "Where the slots lie", memory_type,
                                  MEMORY_AUTO, PROPERTY_FLAGS));
    ADD(gpu, g_param_spec_string("gpu", "GPU", "Ordinal or UUID of the GPU", NULL, PROPERTY_FLAGS));
    ADD(slots, g_param_spec_uint("slots", "Slots", "Number of slots" IF_ZERO(GPURING_DEFAULT_SLOTS),
                                 0, GPURING_MAX_SLOTS, 0, PROPERTY_FLAGS));
    ADD(slot_size, g_param_spec_uint64("slot-size", "Slot size",
                                       "Least bytes in a slot, so that the ring need not grow", 0,
                                       GPURING_MAX_SLOT_SIZE, 0, PROPERTY_FLAGS));
    ADD(metadata_size,
        g_param_spec_uint("metadata-size", "Metadata size",
                          "Bytes of metadata for each frame" IF_ZERO(GPURING_DEFAULT_METADATA), 0,
                          GPURING_MAX_METADATA, 0, PROPERTY_FLAGS));
    ADD(stages, g_param_spec_uint("stages", "Stages", "Stages that each frame passes through", 0,
                                  GPURING_MAX_STAGES, 0, PROPERTY_FLAGS));
    ADD(unix_group, g_param_spec_string("unix-group", "Unix group", "Group of users to let in",
                                        NULL, PROPERTY_FLAGS));
    ADD(replace,
        g_param_spec_boolean("replace", "Replace", "Supersede an incompatible ring of this name",
                             FALSE, PROPERTY_FLAGS));
    ADD(wait_consumers, g_param_spec_uint("wait-consumers", "Wait for consumers",
                                          "Consumers to wait for before a ring's first frame", 0,
                                          GPURING_MAX_MEMBERS - 1, 0, PROPERTY_FLAGS));
    ADD(live, g_param_spec_enum("live", "Live", "Whether the source cannot wait for readers",
                                live_type, LIVE_AUTO, PROPERTY_FLAGS));
    ADD(drop, g_param_spec_boolean("drop", "Drop",
                                   "Drop new frames while the ring is full, instead of waiting",
                                   FALSE, PROPERTY_FLAGS));
}

static void gst_gpuring_sink_class_init(GstGpuringSinkClass *class)
{
    GstElementClass *element = GST_ELEMENT_CLASS(class);
    GstBaseSinkClass *base = GST_BASE_SINK_CLASS(class);

    GST_DEBUG_CATEGORY_INIT(category, "gpuringsink", 0, "gpuring sink");
    install_properties(G_OBJECT_CLASS(class));
    video_add_pad_template(element, "sink", GST_PAD_SINK);
    gst_element_class_set_static_metadata(element, "gpuring sink", "Sink/Video",
                                          "Publishes video on a ring that other processes share",
                                          PACKAGE_NAME);
    G_OBJECT_CLASS(class)->finalize = finalize;
    element->change_state = change_state;
    element->set_context = set_context;
    base->query = answer_query;
    base->get_caps = get_caps;
    base->set_caps = set_caps;
    base->propose_allocation = propose_allocation;
    base->render = render;
    base->event = handle_event;
    base->unlock = unlock;
    base->unlock_stop = unlock_stop;
}
