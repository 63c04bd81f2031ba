/* The calls that GStreamer insists on finding in libcuda and libnvcuvid, and that no test needs. */
enum { CUDA_ERROR_NOT_SUPPORTED = 801 };

#define REFUSE(name)                                                                               \
    int name(void);                                                                                \
    int name(void)                                                                                 \
    {                                                                                              \
        return CUDA_ERROR_NOT_SUPPORTED;                                                           \
    }

REFUSE(cuCtxEnablePeerAccess)
REFUSE(cuCtxDisablePeerAccess)
REFUSE(cuCtxGetLimit)
REFUSE(cuDeviceCanAccessPeer)
REFUSE(cuDeviceGetUuid)
REFUSE(cuGraphicsMapResources)
REFUSE(cuGraphicsUnmapResources)
REFUSE(cuGraphicsUnregisterResource)
REFUSE(cuGraphicsResourceSetMapFlags_v2)
REFUSE(cuGraphicsSubResourceGetMappedArray)
REFUSE(cuGraphicsResourceGetMappedPointer_v2)
REFUSE(cuGraphicsGLRegisterImage)
REFUSE(cuGraphicsGLRegisterBuffer)
REFUSE(cuGLGetDevices_v2)
REFUSE(cuMemGetAccess)
REFUSE(cuMemGetAllocationPropertiesFromHandle)
REFUSE(cuMemRetainAllocationHandle)
REFUSE(cuMemcpy2D_v2)
REFUSE(cuMemcpyDtoD_v2)
REFUSE(cuMemcpyDtoDAsync_v2)
REFUSE(cuMemcpyDtoH_v2)
REFUSE(cuMemcpyHtoD_v2)
REFUSE(cuMemsetD2D8_v2)
REFUSE(cuMemsetD2D8Async)
REFUSE(cuMemsetD2D16_v2)
REFUSE(cuMemsetD2D16Async)
REFUSE(cuMemsetD2D32_v2)
REFUSE(cuMemsetD2D32Async)
REFUSE(cuTexObjectCreate)
REFUSE(cuTexObjectDestroy)
REFUSE(cuIpcGetEventHandle)
REFUSE(cuIpcOpenEventHandle)
REFUSE(cuIpcGetMemHandle)
REFUSE(cuIpcOpenMemHandle)
REFUSE(cuIpcCloseMemHandle)
REFUSE(cuvidCtxLockCreate)
REFUSE(cuvidCtxLockDestroy)
REFUSE(cuvidCtxLock)
REFUSE(cuvidCtxUnlock)
REFUSE(cuvidReconfigureDecoder)
REFUSE(cuvidCreateVideoParser)
REFUSE(cuvidParseVideoData)
REFUSE(cuvidDestroyVideoParser)
