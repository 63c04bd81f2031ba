/* A libcuda.so.1 over the test driver, with the further calls that GStreamer needs of it. */
#include <cuda.h>
#include <dlfcn.h>

#define PITCH_ALIGNMENT 512

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    __typeof__(cuDeviceGetAttribute) *next = dlsym(RTLD_NEXT, "cuDeviceGetAttribute");

    if (next(value, attribute, device) != CUDA_SUCCESS)
        *value = attribute == CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT ? PITCH_ALIGNMENT : 0;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult result, const char **text)
{
    return cuGetErrorName(result, text);
}

CUresult cuMemAllocPitch(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                         unsigned element_size)
{
    (void)element_size;
    *pitch = (width + PITCH_ALIGNMENT - 1) / PITCH_ALIGNMENT * PITCH_ALIGNMENT;
    return cuMemAlloc(address, *pitch * height);
}

CUresult cuMemAllocHost(void **address, size_t size)
{
    return cuMemHostAlloc(address, size, 0);
}
