/* Preloaded, it stands in for a decoder that takes for ever to close. */
#include <unistd.h>

__attribute__((visibility("default"))) void avio_context_free(void *context);

void avio_context_free(void *context)
{
    (void)context;
    for (;;)
        pause();
}
