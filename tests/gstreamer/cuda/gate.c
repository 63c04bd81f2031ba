/* Holds up a stream, to show what waits for it. */
#include <semaphore.h>

#include "tests.h"
#include "upstream.h"

static sem_t gate;

static void wait_at_gate(void *data G_GNUC_UNUSED)
{
    while (sem_wait(&gate) != 0)
        continue;
}

void close_gate(GstCudaStream *stream)
{
    __typeof__(cuLaunchHostFunc) *launch = driver_function("cuLaunchHostFunc");

    sem_init(&gate, 0, 0);
    gst_cuda_context_push(stream->context);
    ck_assert_int_eq(launch(gst_cuda_stream_get_handle(stream), wait_at_gate, NULL), CUDA_SUCCESS);
    gst_cuda_context_pop(NULL);
}

void open_gate(void)
{
    sem_post(&gate);
}
