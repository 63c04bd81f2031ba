#include "cuda/driver.h"

#include <errno.h>
#include <pthread.h>

#include "base/error.h"

struct cu_driver gr_cu;

static pthread_once_t load_once = PTHREAD_ONCE_INIT;
static char load_failure[GPURING_ERROR_SIZE / 2];

static void load(void)
{
    cu_load(&gr_cu, CU_LIBRARY, load_failure, sizeof load_failure);
}

int gr_driver_load(void)
{
    pthread_once(&load_once, load);
    return load_failure[0] ? gr_fail(ENODEV, "%s", load_failure) : 0;
}

static const char *remedy_for_start(cu_result result)
{
    if (result == CU_NOT_INITIALIZED)
        return "CUDA does not survive fork, so start this process with exec or spawn";
    if (result == CU_STUB_LIBRARY)
        return "libcuda.so.1 is the toolkit's stub, not a driver: take its stubs folder off the "
               "library path";
    return "check nvidia-smi and CUDA_VISIBLE_DEVICES";
}

int gr_driver_start(void)
{
    int error = gr_driver_load();

    if (error)
        return error;
    cu_result result = gr_cu.cuInit(0);
    if (result == CU_OK)
        return 0;
    return gr_fail(ENODEV, "cuInit gave %s: %s", cu_name_of(&gr_cu, result).text,
                   remedy_for_start(result));
}

int gr_driver_check(cu_result result, const char *call)
{
    if (result == CU_OK)
        return 0;
    return gr_fail(result == CU_OUT_OF_MEMORY ? ENOMEM : EIO, "%s gave %s", call,
                   cu_name_of(&gr_cu, result).text);
}
