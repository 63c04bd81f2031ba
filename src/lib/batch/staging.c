#include "batch/staging.h"

#include <string.h>

static int prepare(struct gr_staged_block *staged, enum gr_block_kind kind, size_t size)
{
    int error = staged->unused ? 0 : GR_CU(cuEventCreate, &staged->unused, CU_NO_TIMING);

    staged->block.kind = kind;
    return error ? error : gr_block_fit(&staged->block, size);
}

static int wait_for(cu_event event)
{
    unsigned mode = gr_context_relax_capture();
    int error = GR_CU(cuEventSynchronize, event);

    gr_context_restore_capture(mode);
    return error;
}

static int upload(const struct gr_staging *staging, const struct gr_entry *entry,
                  const char *source, cu_stream stream)
{
    return GR_CU(cuMemcpyAsync, (uintptr_t)staging->device.block.address + entry->staged,
                 (uintptr_t)source, entry->size, stream);
}

/* Each upload runs while the CPU copies the next frame. */
static int copy_and_upload(struct gr_staging *staging, const struct gr_job *job, cu_stream stream)
{
    struct gr_staged_block *pinned = &staging->pinned[staging->next_pinned];
    int error = prepare(pinned, GR_PINNED, job->copied_size);

    if (!error)
        error = wait_for(pinned->unused);
    if (error)
        return error;
    staging->next_pinned = (staging->next_pinned + 1) % GR_PINNED_BLOCKS;
    for (const struct gr_entry *entry = job->entries; !error && entry < job->entries + job->count;
         entry++)
        if (entry->route == GR_COPIED)
            error = upload(staging, entry,
                           memcpy(pinned->block.address + entry->staged, gr_hold_data(entry->hold),
                                  entry->size),
                           stream);
    int recorded = GR_CU(cuEventRecord, pinned->unused, stream);
    return error ? error : recorded;
}

/* Two streams take turns, so that the bus is not idle between one upload and the next. */
static int upload_slots(const struct gr_staging *staging, const struct gr_job *job,
                        cu_stream stream, struct gr_side_stream side)
{
    bool is_shared = job->count > 2;
    int error = is_shared ? gr_stream_link(side.link, stream, side.stream) : 0;

    for (uint32_t i = 0; !error && i < job->count; i++)
        if (job->entries[i].route == GR_UPLOADED)
            error = upload(staging, &job->entries[i], gr_hold_data(job->entries[i].hold),
                           is_shared && i % 2 ? side.stream : stream);
    int joined = is_shared ? gr_stream_link(side.link, side.stream, stream) : 0;
    if (joined) /* the slots must not be released before their uploads */
        gr_stream_sync(side.stream);
    return error ? error : joined;
}

int gr_staging_begin(struct gr_staging *staging, struct gr_job *job, cu_stream stream,
                     struct gr_side_stream side)
{
    int error = prepare(&staging->device, GR_ON_DEVICE, job->staged_size);

    if (!error)
        error = GR_CU(cuStreamWaitEvent, stream, staging->device.unused, 0);
    if (!error && job->staged_size > job->copied_size)
        error = upload_slots(staging, job, stream, side);
    if (!error && job->copied_size)
        error = copy_and_upload(staging, job, stream);
    for (struct gr_entry *entry = job->entries; entry < job->entries + job->count; entry++)
        if (entry->route != GR_NOT_READ && entry->route != GR_IN_PLACE)
            entry->start = (uintptr_t)staging->device.block.address + entry->staged;
    return error;
}

int gr_staging_end(struct gr_staging *staging, cu_stream stream)
{
    return staging->device.unused ? GR_CU(cuEventRecord, staging->device.unused, stream) : 0;
}

static void free_block(struct gr_staged_block *staged)
{
    gr_block_free(&staged->block);
    if (staged->unused)
        gr_cu.cuEventDestroy(staged->unused);
}

void gr_staging_free(struct gr_staging *staging)
{
    free_block(&staging->device);
    for (int i = 0; i < GR_PINNED_BLOCKS; i++)
        free_block(&staging->pinned[i]);
}
