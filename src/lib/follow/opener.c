#include "follow/opener.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "follow/descriptor_room.h"
#include "member/lifecycle.h"
#include "ring/open.h"

/* Joining host rings must not be what loads the driver. */
static bool program_has_driver(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);

    if (library)
        dlclose(library);
    return library && gr_driver_load() == 0;
}

int gr_opener_init(struct gr_opener *opener, const struct gpuring *model, uint32_t ring_flags,
                   const struct gpuring_consumer_options *reader)
{
    *opener = (struct gr_opener){
        .ring_flags = ring_flags, .reads = reader != NULL, .leaves_room = !model};
    if (reader)
        opener->reader = *reader;
    if (reader && reader->group) {
        (void)snprintf(opener->group, sizeof opener->group, "%s", reader->group);
        opener->reader.group = opener->group;
    }
    if (reader && reader->label) {
        (void)snprintf(opener->label, sizeof opener->label, "%s", reader->label);
        opener->reader.label = opener->label;
    }
    /* Each ring must bind the context that the program's streams belong to. If that is the primary
     * one, it must take its own reference, and does so when none is current. */
    if (model && gr_ring_has_cuda(model)) {
        opener->gpu = gr_uuid_text(model->gpu.uuid.bytes);
        opener->context = model->gpu.retained ? NULL : model->gpu.context;
    } else if (!model && !(ring_flags & GPURING_NO_CUDA) && program_has_driver() &&
               gr_cu.cuCtxGetCurrent(&opener->context) != CU_OK) {
        opener->context = NULL;
    }
    return gr_background_new(&opener->background);
}

static int join(struct gr_opener *opener, const struct gr_ring_dir *dir, enum gr_start start,
                bool has_waited, struct gr_joined *joined)
{
    bool keeps_frames = has_waited && opener->reads && !gr_role_is_nonblocking(opener->reader.role);
    struct gpuring_options options = {.flags =
                                          opener->ring_flags | (keeps_frames ? GR_HAS_WAITED : 0),
                                      .interrupt = &opener->giving_up,
                                      .gpu = opener->gpu.text};
    int error = opener->leaves_room ? gr_descriptor_room_begin(&opener->giving_up) : 0;

    if (error)
        return error;
    error = gr_ring_open(dir, &options, &joined->ring);
    if (opener->leaves_room)
        gr_descriptor_room_end();
    if (error || !opener->reads)
        return error;
    atomic_fetch_add(&opener->unreported, 1); /* partner: gr_finder_is_joining() */
    error = gr_consumer_join(joined->ring, &opener->reader, start, &joined->consumer);
    if (error)
        atomic_fetch_sub(&opener->unreported, 1);
    gpuring_close(joined->ring);
    return error;
}

int gr_opener_join(struct gr_opener *opener, const struct gr_ring_dir *dir, enum gr_start start,
                   bool has_waited, struct gr_joined **result)
{
    struct gr_joined *joined = calloc(1, sizeof *joined);

    if (!joined)
        return gr_fail(ENOMEM, "out of memory");
    if (!(opener->ring_flags & GPURING_NO_CUDA) && program_has_driver())
        gr_context_relax_capture();
    int entered =
        opener->context ? gr_context_enter(&(struct gr_gpu){.context = opener->context}) : 0;
    int error = entered < 0 ? entered : join(opener, dir, start, has_waited, joined);
    gr_context_leave(entered);
    if (error)
        free(joined);
    else
        *result = joined;
    return error;
}

void gr_joined_close(struct gr_joined *joined)
{
    for (struct gr_joined *next; joined; joined = next) {
        next = joined->next;
        if (joined->consumer)
            gr_member_close(&joined->consumer->member);
        else
            gpuring_close(joined->ring);
        free(joined);
    }
}

static void close_ring(void *ring)
{
    if (gr_ring_has_cuda(ring))
        gr_context_relax_capture();
    gpuring_close(ring);
}

void gr_joined_close_later(struct gr_joined *joined, struct gr_background *background)
{
    if (joined->consumer) {
        joined->consumer->member.leaves_in = gr_background_retain(background);
        gr_member_unref(&joined->consumer->member);
    } else if (gr_background_run(background, GR_LEAVING_THREAD,
                                 (struct gr_handler){close_ring, joined->ring})) {
        gpuring_close(joined->ring);
    }
    free(joined);
}
