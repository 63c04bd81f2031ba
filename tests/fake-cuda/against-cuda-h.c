/* This compiles only if our declarations of the driver API agree with cuda.h. */
#if __has_include(<cuda.h>)
#include <cuda.h>

/* cuda.h's own macros turn each plain name into the symbol that it wants today. */
#define QUOTE(name) #name
#define SYMBOL_OF(name) QUOTE(name)

/* Our structs stand in for CUDA's, and are compared with them field by field further down. */
#define cu_uuid our_uuid
#define cu_allocation our_allocation
#define cu_access our_access
#define cu_copy our_copy
#define cu_ipc_memory our_ipc_memory
#define cu_ipc_event our_ipc_event
#define cu_memory_operation our_memory_operation
#define cu_node_parameters our_node_parameters
#include "private/cuda_api.h"
#undef cu_uuid
#undef cu_allocation
#undef cu_access
#undef cu_copy
#undef cu_ipc_memory
#undef cu_ipc_event
#undef cu_memory_operation
#undef cu_node_parameters
#define cu_node_parameters CUgraphNodeParams_st
#define cu_memory_operation CUstreamBatchMemOpParams_union
#define cu_uuid CUuuid_st
#define cu_allocation CUmemAllocationProp_st
#define cu_access CUmemAccessDesc_st
#define cu_copy CUDA_MEMCPY2D_st
#define cu_ipc_memory CUipcMemHandle_st
#define cu_ipc_event CUipcEventHandle_st

#define SAME_CONSTANT(ours, theirs, value) _Static_assert((int)(theirs) == (value), #theirs);
CU_CONSTANTS(SAME_CONSTANT)

/* In C, each of CUDA's enums is compatible with unsigned. */
#define SAME_FUNCTION(name, suffix, parameters)                                                    \
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), cu_result parameters), #name);   \
    _Static_assert(!__builtin_strcmp(SYMBOL_OF(name), #name suffix), #name "'s symbol");
CU_LIBRARY_FUNCTIONS(SAME_FUNCTION)
CU_PROGRAM_FUNCTIONS(SAME_FUNCTION)
CU_OPTIONAL_FUNCTIONS(SAME_FUNCTION)

#define SAME_SIZE(ours, theirs) _Static_assert(sizeof(struct ours) == sizeof(theirs), #theirs)
#define SAME_FIELD(ours, our_field, theirs, their_field)                                           \
    _Static_assert(offsetof(struct ours, our_field) == offsetof(theirs, their_field) &&            \
                       sizeof((struct ours){0}.our_field) == sizeof((theirs){0}.their_field),      \
                   #theirs "." #their_field)

SAME_SIZE(our_uuid, CUuuid);
SAME_SIZE(our_ipc_memory, CUipcMemHandle);
SAME_SIZE(our_ipc_event, CUipcEventHandle);

_Static_assert(sizeof(union our_memory_operation) == sizeof(CUstreamBatchMemOpParams) &&
                   offsetof(union our_memory_operation, write.address) ==
                       offsetof(CUstreamBatchMemOpParams, writeValue.address) &&
                   offsetof(union our_memory_operation, write.value) ==
                       offsetof(CUstreamBatchMemOpParams, writeValue.value64),
               "CUstreamBatchMemOpParams");

SAME_SIZE(our_allocation, CUmemAllocationProp);
SAME_FIELD(our_allocation, type, CUmemAllocationProp, type);
SAME_FIELD(our_allocation, handle_types, CUmemAllocationProp, requestedHandleTypes);
SAME_FIELD(our_allocation, location.type, CUmemAllocationProp, location.type);
SAME_FIELD(our_allocation, location.id, CUmemAllocationProp, location.id);
SAME_FIELD(our_allocation, win32_metadata, CUmemAllocationProp, win32HandleMetaData);
SAME_FIELD(our_allocation, flags, CUmemAllocationProp, allocFlags);

/* NOLINTBEGIN(bugprone-sizeof-expression): some of these fields are handles */
SAME_SIZE(our_node_parameters, CUgraphNodeParams);
SAME_FIELD(our_node_parameters, kernel.function, CUgraphNodeParams, kernel.func);
SAME_FIELD(our_node_parameters, kernel.grid[0], CUgraphNodeParams, kernel.gridDimX);
SAME_FIELD(our_node_parameters, kernel.block[2], CUgraphNodeParams, kernel.blockDimZ);
SAME_FIELD(our_node_parameters, kernel.arguments, CUgraphNodeParams, kernel.kernelParams);
SAME_FIELD(our_node_parameters, child, CUgraphNodeParams, graph.graph);
SAME_FIELD(our_node_parameters, conditional.size, CUgraphNodeParams, conditional.size);
SAME_FIELD(our_node_parameters, conditional.bodies, CUgraphNodeParams, conditional.phGraph_out);
SAME_FIELD(our_node_parameters, conditional.context, CUgraphNodeParams, conditional.ctx);
/* NOLINTEND(bugprone-sizeof-expression) */

SAME_SIZE(our_access, CUmemAccessDesc);
SAME_FIELD(our_access, location, CUmemAccessDesc, location);
SAME_FIELD(our_access, flags, CUmemAccessDesc, flags);

SAME_SIZE(our_copy, CUDA_MEMCPY2D);
SAME_FIELD(our_copy, source.x, CUDA_MEMCPY2D, srcXInBytes);
SAME_FIELD(our_copy, source.y, CUDA_MEMCPY2D, srcY);
SAME_FIELD(our_copy, source.memory_type, CUDA_MEMCPY2D, srcMemoryType);
SAME_FIELD(our_copy, source.host, CUDA_MEMCPY2D, srcHost);
SAME_FIELD(our_copy, source.device, CUDA_MEMCPY2D, srcDevice);
SAME_FIELD(our_copy, source.pitch, CUDA_MEMCPY2D, srcPitch);
SAME_FIELD(our_copy, target.x, CUDA_MEMCPY2D, dstXInBytes);
SAME_FIELD(our_copy, target.y, CUDA_MEMCPY2D, dstY);
SAME_FIELD(our_copy, target.memory_type, CUDA_MEMCPY2D, dstMemoryType);
SAME_FIELD(our_copy, target.host, CUDA_MEMCPY2D, dstHost);
SAME_FIELD(our_copy, target.device, CUDA_MEMCPY2D, dstDevice);
SAME_FIELD(our_copy, target.pitch, CUDA_MEMCPY2D, dstPitch);
SAME_FIELD(our_copy, width, CUDA_MEMCPY2D, WidthInBytes);
SAME_FIELD(our_copy, height, CUDA_MEMCPY2D, Height);
#endif
