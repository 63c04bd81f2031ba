/* Passes the numbers that older headers had for some constants, as old binaries do. */
#include <errno.h>
#include <gpuring.h>
#include <gpuring_batch.h>
#include <stdio.h>

static int new_converter(uint32_t element, struct gpuring_converter **converter)
{
    struct gpuring_converter_options options = {.struct_size = sizeof options,
                                                .height = 1,
                                                .width = 1,
                                                .element = element,
                                                .memory = GPURING_MEMORY_HOST};

    return gpuring_converter_new(&options, converter);
}

int main(void)
{
    struct gpuring_converter *converter;
    struct gpuring_batch *batch;
    struct gpuring *ring;

    for (uint32_t element = 0; element <= 3; element++) {
        int error = new_converter(element, &converter);

        if (error) {
            printf("%u: %s\n", element, error == -EINVAL ? "refused" : gpuring_error());
            continue;
        }
        if (gpuring_convert(converter, NULL, 0, NULL, GPURING_NO_STREAM, &batch))
            return 1;
        printf("%u: %s%d\n", element, batch->tensor.dtype == GPURING_FLOAT ? "float" : "other",
               batch->tensor.bits);
        gpuring_batch_release(batch, GPURING_NO_STREAM);
        gpuring_converter_free(converter);
    }

    fputs("waiting\n", stderr);
    if (gpuring_open("late", NULL, -1, &ring))
        return 1;
    gpuring_close(ring);
    return 0;
}
