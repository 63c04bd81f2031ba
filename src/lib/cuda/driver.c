#include "cuda/driver.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"

struct gr_driver gr_cu;

static pthread_once_t load_once = PTHREAD_ONCE_INIT;
static char load_failure[GR_MESSAGE_SIZE / 2];

#define REQUIRED(name, suffix, parameters) {#name suffix, offsetof(struct gr_driver, name), true},
#define OPTIONAL(name, suffix, parameters) {#name suffix, offsetof(struct gr_driver, name), false},
static const struct {
    const char *name;
    size_t offset;
    bool required;
} symbols[] = {GR_CU_FUNCTIONS(REQUIRED) GR_CU_OPTIONAL_FUNCTIONS(OPTIONAL)};

/* The library is never unloaded: the driver has threads of its own. */
static void load(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);

    if (!library) {
        (void)snprintf(load_failure, sizeof load_failure,
                       "no NVIDIA driver (%s): install it, or give the container the GPU",
                       dlerror());
        return;
    }
    for (size_t i = 0; i < sizeof symbols / sizeof *symbols; i++) {
        void *function = dlsym(library, symbols[i].name);
        if (!function && symbols[i].required) {
            (void)snprintf(load_failure, sizeof load_failure,
                           "the NVIDIA driver lacks %s: upgrade to one for CUDA 11.7 or later",
                           symbols[i].name);
            return;
        }
        memcpy((char *)&gr_cu + symbols[i].offset, &function, sizeof function);
    }
}

int gr_driver_load(void)
{
    pthread_once(&load_once, load);
    return load_failure[0] ? gr_fail(ENODEV, "%s", load_failure) : 0;
}

struct result_name {
    char text[64];
};

/* The toolkit's stub, for one, has no names. */
static struct result_name name_of(cu_result result)
{
    struct result_name found;
    const char *name = NULL;

    if (gr_cu.cuGetErrorName(result, &name) == CU_OK && name)
        (void)snprintf(found.text, sizeof found.text, "%s", name);
    else
        (void)snprintf(found.text, sizeof found.text, "CUDA error %u", result);
    return found;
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
    return gr_fail(ENODEV, "cuInit gave %s: %s", name_of(result).text, remedy_for_start(result));
}

int gr_driver_check(cu_result result, const char *call)
{
    if (result == CU_OK)
        return 0;
    return gr_fail(result == CU_OUT_OF_MEMORY ? ENOMEM : EIO, "%s gave %s", call,
                   name_of(result).text);
}
