/* gpuringsrc: gives each frame of a ring as a buffer, which is the slot itself or else a copy. */
#include <errno.h>
#include <string.h>

#include "age.h"
#include "annotations.h"
#include "choose_caps.h"
#include "elements.h"
#include "output.h"
#include "parts.h"
#include "properties.h"
#include "reader.h"
#include "timeline.h"

struct _GstGpuringSrc {
    GstPushSrc parent;

    struct reader reader;
    gboolean live;
    GstCudaContext *context;

    struct gpuring_image image;     /* the description behind caps; zero before the first frame */
    gboolean mixed;                 /* there has been an interlaced frame */
    gboolean needs_default_strides; /* so system memory is better than CUDA's */
    struct output output;
    enum gpuring_orientation orientation;
    struct timeline timeline;
    struct age age;
    gboolean flushed;

    /* Other threads use these, so they change under the object's lock. */
    GstCaps *caps;
    GstClockTime latency;
};

G_DEFINE_TYPE(GstGpuringSrc, gst_gpuring_src, GST_TYPE_PUSH_SRC)

#define PARENT_CLASS GST_BASE_SRC_CLASS(gst_gpuring_src_parent_class)

/* Negotiates anew whenever the frames' description changes. */
static GstFlowReturn follow_description(GstGpuringSrc *self, const struct gpuring_desc *desc)
{
    struct gpuring_image image = desc->image;

    if (desc->content != GPURING_IMAGE) {
        GST_ELEMENT_ERROR(self, STREAM, WRONG_TYPE,
                          ("The ring carries tensors or plain bytes, not images."), (NULL));
        return GST_FLOW_ERROR;
    }
    if (self->caps && self->output.video.mixed)
        self->image.interlace = image.interlace;
    /* NOLINTNEXTLINE(*-memory-comparison,cert-exp42-c,cert-flp37-c): it has no padding */
    if (self->caps && memcmp(&image, &self->image, sizeof image) == 0)
        return GST_FLOW_OK;

    g_autoptr(GstCaps) plainest = video_caps_for(&image, FALSE, FALSE);
    if (!plainest) {
        GST_ELEMENT_ERROR(self, STREAM, FORMAT,
                          ("GStreamer has no format for %ux%u %s.", image.width, image.height,
                           gpuring_format_name(image.format)),
                          (NULL));
        return GST_FLOW_ERROR;
    }
    self->image = image;
    self->mixed |= image.interlace > GPURING_PROGRESSIVE;
    if (gst_base_src_negotiate(GST_BASE_SRC(self)))
        return GST_FLOW_OK;
    self->image = (struct gpuring_image){0};
    return GST_PAD_IS_FLUSHING(GST_BASE_SRC_PAD(self)) ? GST_FLOW_FLUSHING
                                                       : GST_FLOW_NOT_NEGOTIATED;
}

static void follow_orientation(GstGpuringSrc *self, enum gpuring_orientation orientation)
{
    /* A flush may have discarded the tag. */
    if (orientation == self->orientation && !(self->flushed && orientation))
        return;
    self->orientation = orientation;
    /* GstBaseSrc sends it after the segment. gst_element_send_event() would take the state lock. */
    GST_ELEMENT_CLASS(PARENT_CLASS)
        ->send_event(GST_ELEMENT(self), annotations_orientation_event(orientation));
}

/* Gives the frame's age. */
static GstClockTime follow_latency(GstGpuringSrc *self, const struct gpuring_frame *frame,
                                   gboolean waited)
{
    GstClockTime age = age_of(frame);
    GstClockTime duration = timeline_duration(&frame->desc.image);

    age_record(&self->age, age, waited);
    GstClockTime latency = MAX(self->age.latency, GST_CLOCK_TIME_IS_VALID(duration) ? duration : 0);
    if (latency != self->latency) {
        GST_OBJECT_LOCK(self);
        self->latency = latency;
        GST_OBJECT_UNLOCK(self);
        gst_element_post_message(GST_ELEMENT(self), gst_message_new_latency(GST_OBJECT(self)));
    }
    return age;
}

static void label(GstGpuringSrc *self, const struct gpuring_frame *frame, GArray *parts,
                  gboolean waited, GstBuffer *buffer)
{
    GstClockTime age = self->live ? follow_latency(self, frame, waited) : 0;

    timeline_stamp(&self->timeline, GST_BASE_SRC(self), frame, age, buffer);
    video_flag_interlace(buffer, frame->desc.image.interlace);
    GstStructure *fields = annotations_to_buffer(frame, buffer);
    progress_to_fields(&self->reader.progress, fields);
    parts_to_fields(parts, fields);
    follow_orientation(self, frame->desc.image.orientation);
    if (self->flushed)
        GST_BUFFER_FLAG_SET(buffer, GST_BUFFER_FLAG_DISCONT);
    self->flushed = FALSE;
}

/* After an error, a pipeline that is still starting never plays the frames that are in it. One that
 * needs more of them to start, or is meant to stay paused, is given only a second. */
static void let_pipeline_start(GstGpuringSrc *self)
{
    GstPad *pad = GST_BASE_SRC_PAD(self);
    GstState state = GST_STATE_PAUSED;

    for (int i = 0; i < 100 && gst_pad_has_current_caps(pad) && gst_pad_is_active(pad); i++) {
        gst_element_get_state(GST_ELEMENT(self), &state, NULL, 0);
        if (state == GST_STATE_PLAYING)
            return;
        g_usleep(G_USEC_PER_SEC / 100);
    }
}

static GstFlowReturn create(GstPushSrc *push, GstBuffer **buffer)
{
    GstGpuringSrc *self = GST_GPURING_SRC(push);
    struct reader *reader = &self->reader;
    gpuring_stream stream = GPURING_NO_STREAM;
    struct gpuring_frame *frame;
    struct arrival arrival;

    if (!reader->consumer && choose_caps_wants_gpu(GST_BASE_SRC_PAD(self)) &&
        gpu_find_context(GST_ELEMENT(self), &self->context))
        reader->context = self->context;
    int result = reader_acquire(reader, &frame, &arrival);
    if (arrival.new_stream)
        self->timeline.unbroken = FALSE;
    if (result == -ECANCELED)
        return GST_FLOW_FLUSHING;
    if (result == -EPIPE)
        return GST_FLOW_EOS;
    if (result != 0) {
        let_pipeline_start(self);
        GST_ELEMENT_ERROR(self, RESOURCE, READ, ("%s", gpuring_error()), (NULL));
        return GST_FLOW_ERROR;
    }

    g_autoptr(GArray) parts = NULL;
    GstFlowReturn flow = follow_description(self, &frame->desc);
    if (flow == GST_FLOW_OK && parts_copy_out(reader->lender->ring, frame, &parts) < 0) {
        GST_ELEMENT_ERROR(self, RESOURCE, READ, ("%s", gpuring_error()), (NULL));
        flow = GST_FLOW_ERROR;
    }
    GstBuffer *slot = flow == GST_FLOW_OK ? output_lend(&self->output, reader, frame) : NULL;
    if (slot)
        *buffer = slot;
    else if (flow == GST_FLOW_OK)
        flow = output_copy(&self->output, reader, frame, buffer, &stream);
    if (flow == GST_FLOW_OK)
        label(self, frame, parts, arrival.waited, *buffer);
    else
        self->flushed = TRUE;
    if (flow != GST_FLOW_OK && reader->role == GPURING_WORKER)
        gpuring_cancel(frame, stream);
    else if (!slot)
        gpuring_release(frame, stream);
    return flow;
}

/* A finished reader must not hold up a producer. Whatever ends the stream (the ring, num-buffers,
 * downstream, the application or an error), the streaming thread pushes EOS. */
static GstPadProbeReturn leave_at_eos(GstPad *pad G_GNUC_UNUSED, GstPadProbeInfo *info, void *self)
{
    if (GST_EVENT_TYPE(GST_PAD_PROBE_INFO_EVENT(info)) == GST_EVENT_EOS)
        reader_leave(&GST_GPURING_SRC(self)->reader);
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

static gboolean agree_on_caps(GstGpuringSrc *self)
{
    const struct lender *lender = self->reader.lender;
    gboolean on_gpu = lender && lender->context && !self->needs_default_strides;
    GstCaps *caps = choose_caps(GST_BASE_SRC_PAD(self), &self->image, on_gpu, self->mixed);

    GST_OBJECT_LOCK(self);
    gst_caps_take(&self->caps, caps);
    GST_OBJECT_UNLOCK(self);
    return video_from_caps(&self->output.video, caps) &&
           (!self->output.video.on_gpu || gpu_find_context(GST_ELEMENT(self), &self->context)) &&
           PARENT_CLASS->negotiate(GST_BASE_SRC(self));
}

static gboolean negotiate(GstBaseSrc *base)
{
    GstGpuringSrc *self = GST_GPURING_SRC(base);

    /* There is nothing to agree on until a frame has told its format. */
    if (!self->image.format)
        return TRUE;
    if (!agree_on_caps(self))
        return FALSE;
    /* One branch of a tee may ask for CUDA memory while another, such as a filesink, takes any caps
     * and knows nothing of pitches. Only the allocation query shows that. */
    if (!self->output.video.on_gpu || self->output.any_strides || self->needs_default_strides)
        return TRUE;
    self->needs_default_strides = TRUE;
    return agree_on_caps(self);
}

static gboolean decide_allocation(GstBaseSrc *base, GstQuery *query)
{
    GstGpuringSrc *self = GST_GPURING_SRC(base);

    return output_decide_allocation(&self->output, query, self->context) &&
           (self->output.video.on_gpu || PARENT_CLASS->decide_allocation(base, query));
}

static gboolean answer_query(GstBaseSrc *base, GstQuery *query)
{
    GstGpuringSrc *self = GST_GPURING_SRC(base);

    if (GST_QUERY_TYPE(query) != GST_QUERY_LATENCY || !self->live)
        return gpu_answer_query(GST_ELEMENT(self), query, self->context) ||
               PARENT_CLASS->query(base, query);
    GST_OBJECT_LOCK(self);
    gst_query_set_latency(query, TRUE, self->latency, GST_CLOCK_TIME_NONE);
    GST_OBJECT_UNLOCK(self);
    return TRUE;
}

static void set_context(GstElement *element, GstContext *context)
{
    gpu_set_context(element, context, &GST_GPURING_SRC(element)->context);
    GST_ELEMENT_CLASS(PARENT_CLASS)->set_context(element, context);
}

static gboolean unlock(GstBaseSrc *base)
{
    reader_interrupt(&GST_GPURING_SRC(base)->reader, TRUE);
    return TRUE;
}

/* The streaming thread is stopped, and the buffers that were on their way may be lost. */
static gboolean unlock_stop(GstBaseSrc *base)
{
    GstGpuringSrc *self = GST_GPURING_SRC(base);

    self->flushed = TRUE;
    reader_interrupt(&self->reader, FALSE);
    return TRUE;
}

static gboolean start(GstBaseSrc *base)
{
    GstGpuringSrc *self = GST_GPURING_SRC(base);

    if (!self->reader.name) {
        GST_ELEMENT_ERROR(self, RESOURCE, SETTINGS, ("Set the \"ring\" property to a name."),
                          (NULL));
        return FALSE;
    }
    if ((self->reader.role == GPURING_WORKER) != (self->reader.group != NULL)) {
        GST_ELEMENT_ERROR(self, RESOURCE, SETTINGS,
                          ("role=worker and the \"group\" property go together."), (NULL));
        return FALSE;
    }
    self->image = (struct gpuring_image){0};
    self->mixed = self->needs_default_strides = FALSE;
    self->orientation = GPURING_ORIENTATION_UNKNOWN;
    self->timeline = (struct timeline){0};
    self->age = (struct age){0};
    return unlock_stop(base);
}

static gboolean stop(GstBaseSrc *base)
{
    GstGpuringSrc *self = GST_GPURING_SRC(base);

    reader_leave(&self->reader);
    output_clear(&self->output);
    self->reader.context = NULL;
    gst_clear_object(&self->context);
    GST_OBJECT_LOCK(self);
    gst_clear_caps(&self->caps);
    self->latency = 0;
    GST_OBJECT_UNLOCK(self);
    return TRUE;
}

static void finalize(GObject *object)
{
    gst_clear_object(&GST_GPURING_SRC(object)->context);
    G_OBJECT_CLASS(PARENT_CLASS)->finalize(object);
}

static void apply_live(GstGpuringSrc *self)
{
    gst_base_src_set_live(GST_BASE_SRC(self), self->live);
}

static void gst_gpuring_src_init(GstGpuringSrc *self)
{
    self->reader.element = GST_ELEMENT(self);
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

    ADD(reader.name, g_param_spec_string("ring", "Ring", "Name of the ring", NULL, PROPERTY_FLAGS));
    ADD(reader.role, g_param_spec_enum("role", "Role", "Which frames to read", role_type,
                                       GPURING_LOSSLESS, PROPERTY_FLAGS));
    ADD(reader.group,
        g_param_spec_string("group", "Group", "Name of a worker's group", NULL, PROPERTY_FLAGS));
    ADD(reader.newest,
        g_param_spec_boolean("newest", "Newest", "Start at the newest frame, not the next", FALSE,
                             PROPERTY_FLAGS));
    ADD(reader.keep_waiting,
        g_param_spec_boolean("keep-waiting", "Keep waiting",
                             "Wait for another producer after one ends or crashes", FALSE,
                             PROPERTY_FLAGS));
    ADD(reader.zero_copy, g_param_spec_boolean("zero-copy", "Zero copy",
                                               "Give a host ring's slots as read-only buffers",
                                               FALSE, PROPERTY_FLAGS));
    ADD(live, g_param_spec_boolean("is-live", "Is live",
                                   "Act as a live source, and time frames on the pipeline's clock",
                                   FALSE, PROPERTY_FLAGS));
}

static void gst_gpuring_src_class_init(GstGpuringSrcClass *class)
{
    GstElementClass *element = GST_ELEMENT_CLASS(class);
    GstBaseSrcClass *base = GST_BASE_SRC_CLASS(class);

    GST_DEBUG_CATEGORY_INIT(output_debug, "gpuringsrc", 0, "gpuring source");
    install_properties(G_OBJECT_CLASS(class));
    video_add_pad_template(element, "src", GST_PAD_SRC);
    gst_element_class_set_static_metadata(element, "gpuring source", "Source/Video",
                                          "Reads video from a ring that other processes share",
                                          PACKAGE_NAME);
    G_OBJECT_CLASS(class)->finalize = finalize;
    element->set_context = set_context;
    base->start = start;
    base->stop = stop;
    base->get_caps = get_caps;
    base->negotiate = negotiate;
    base->decide_allocation = decide_allocation;
    base->query = answer_query;
    base->unlock = unlock;
    base->unlock_stop = unlock_stop;
    GST_PUSH_SRC_CLASS(class)->create = create;
}
