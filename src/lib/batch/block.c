#include "batch/block.h"

#include <errno.h>
#include <stdlib.h>

#include "base/error.h"
#include "cuda/context.h"
#include "gpuring.h"
#include "protocol/layout.h"

static int allocate(enum gr_block_kind kind, size_t size, void **address)
{
    cu_pointer device = 0;
    int error;

    if (kind == GR_ON_HEAP) {
        *address = aligned_alloc(GR_BLOCK_ALIGN, size);
        return *address ? 0 : gr_fail(ENOMEM, "out of memory");
    }
    unsigned mode = gr_context_relax_capture();
    if (kind == GR_PINNED) {
        error = GR_CU(cuMemHostAlloc, address, size, 0);
    } else {
        error = GR_CU(cuMemAlloc, &device, size);
        *address = (void *)(uintptr_t)device;
    }
    gr_context_restore_capture(mode);
    return error;
}

int gr_block_fit(struct gr_block *block, size_t size)
{
    void *address = NULL;

    if (block->address && size <= block->size)
        return 0;
    gr_block_free(block);
    size = gr_round_up(size ? size : 1, GR_BLOCK_ALIGN);
    int error = allocate(block->kind, size, &address);
    if (error)
        return gr_fail(-error, "cannot allocate %zu bytes for a batch: %s", size, gpuring_error());
    block->address = address;
    block->size = size;
    return 0;
}

void gr_block_free(struct gr_block *block)
{
    if (block->kind == GR_ON_HEAP) {
        free(block->address);
    } else if (block->address) {
        unsigned mode = gr_context_relax_capture();
        if (block->kind == GR_PINNED)
            gr_cu.cuMemFreeHost(block->address);
        else
            gr_cu.cuMemFree((uintptr_t)block->address);
        gr_context_restore_capture(mode);
    }
    *block = (struct gr_block){.kind = block->kind};
}
