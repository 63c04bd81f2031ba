/* Memory that is kept from call to call, and only grows. */
#ifndef GR_BLOCK_H
#define GR_BLOCK_H

#include <stddef.h>

#define GR_BLOCK_ALIGN 256

enum gr_block_kind { GR_ON_HEAP, GR_ON_DEVICE, GR_PINNED };

struct gr_block {
    enum gr_block_kind kind;
    char *address;
    size_t size;
};

/* Makes room for size bytes. Growing loses the contents. For CUDA's kinds, the caller has entered
 * the context, and both calls wait for the GPU if they free memory. */
int gr_block_fit(struct gr_block *block, size_t size);
void gr_block_free(struct gr_block *block);

#endif
