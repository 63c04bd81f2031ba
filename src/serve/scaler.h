/* Shrinks the frames of one GPU's rings, or of all host rings, with the library's converters.
 * Threads take turns, with a rest between, which bounds what previews cost however many there are.
 */
#ifndef SERVE_SCALER_H
#define SERVE_SCALER_H

#include <gpuring_batch.h>
#include <stdbool.h>

struct scaler;

struct extent {
    uint32_t width, height;
};

/* To upright pictures of a size. They are RGB bytes, or else planes of floats from 0 to 1. */
struct conversion {
    struct extent size;
    bool gives_levels;
};

bool same_size(struct extent a, struct extent b);
bool same_conversion(struct conversion a, struct conversion b);

/* Gives the scaler for a GPU's ordinal, or -1 for the host. It is NULL when out of memory. When its
 * last user has closed it, it keeps no CUDA context. */
struct scaler *scaler_open(int gpu);
void scaler_close(struct scaler *scaler);

/* Waits for a turn, in which the caller may use the calls below. */
void scaler_enter(struct scaler *scaler);
void scaler_leave(struct scaler *scaler);

/* Gives a converter that keeps the frames held. Making one can take
 * long, so the recent ones are kept. Gives the library's result. */
int scaler_converter(struct scaler *scaler, struct conversion conversion,
                     struct gpuring_converter **converter);

#endif
