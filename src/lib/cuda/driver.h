/* The library's hold on the CUDA driver. */
#ifndef GR_DRIVER_H
#define GR_DRIVER_H

#include "private/cuda_api.h"

/* Usable once gr_driver_load() has succeeded. */
extern struct cu_driver gr_cu;

/* Loads libcuda, once. Gives -ENODEV with a message. */
int gr_driver_load(void);

/* Loads libcuda and starts CUDA. */
int gr_driver_start(void);

/* Gives 0, or a negative errno with a message that names the call. */
int gr_driver_check(cu_result result, const char *call);

static inline bool gr_driver_is_capture_error(cu_result result)
{
    return result >= CU_FIRST_CAPTURE_ERROR && result <= CU_LAST_CAPTURE_ERROR;
}

#define GR_CU(name, ...) gr_driver_check(gr_cu.name(__VA_ARGS__), #name)

#endif
