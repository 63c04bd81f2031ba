/* Modules and launches. Nothing is compiled: a kernel's name picks a function for the CPU. */
#include "internal.h"
#include "kit.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_FUNCTIONS 64
#define MAX_THREADS 1024

struct CUmod_st {
    char *ptx;
};

struct CUfunc_st {
    test_driver_kernel *foreign; /* NULL for the kit's kernels */
};

/* The kit's kernels come first, in the order of enum kit_op. */
static struct CUfunc_st functions[MAX_FUNCTIONS];
static struct CUfunc_st converters[CONVERTER_KERNELS], delivery;

static _Thread_local CUcontext running_in;

/* As in the real driver, loading waits for every stream, a parked one too. */
static CUresult load(CUmodule *module, const char *ptx)
{
    CUresult fault = streams_drain(context_current());
    size_t size = strlen(ptx) + 1;

    if (fault)
        return fault;
    *module = malloc(sizeof(**module) + size);
    if (!*module)
        return CUDA_ERROR_OUT_OF_MEMORY;
    return ANSWER(&(*module)->ptx, memcpy(*module + 1, ptx, size));
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    return CALL(NEEDS_HEALTH, load(module, image));
}

CUresult cuModuleUnload(CUmodule module)
{
    return CALL(NEEDS_CONTEXT | GIVES_BACK, (free(module), streams_drain(context_current())));
}

static CUresult get_function(CUfunction *function, CUmodule module, const char *name)
{
    test_driver_kernel *foreign;
    char symbol[128];

    if (!strstr(module->ptx, name))
        return CUDA_ERROR_NOT_FOUND;
    for (int i = 0; i < CONVERTER_KERNELS; i++)
        if (!strcmp(name, converter_names[i]))
            return ANSWER(function, &converters[i]);
    if (!strcmp(name, delivery_name))
        return ANSWER(function, &delivery);
    for (int op = 0; op < KIT_OPS; op++)
        if (!strcmp(name, kit_ops[op].name))
            return ANSWER(function, &functions[op]);
    (void)snprintf(symbol, sizeof(symbol), "%s_on_cpu", name);
    *(void **)&foreign = dlsym(RTLD_DEFAULT, symbol);
    for (int i = KIT_OPS; foreign && i < MAX_FUNCTIONS; i++)
        if (!functions[i].foreign || functions[i].foreign == foreign) {
            functions[i].foreign = foreign;
            return ANSWER(function, &functions[i]);
        }
    return CUDA_ERROR_NOT_FOUND;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    return CALL(NEEDS_HEALTH, get_function(function, module, name));
}

static void *reach(uint64_t address)
{
    struct range *range;
    void *bytes = NULL;

    pthread_mutex_lock(&driver.lock);
    range = range_usable(running_in, address, 1, false);
    if (range)
        bytes = range_reach(range, address);
    else
        running_in->fault = CUDA_ERROR_ILLEGAL_ADDRESS;
    pthread_mutex_unlock(&driver.lock);
    return bytes;
}

static bool step_foreign(struct task *task)
{
    running_in = task->stream->context;
    task->function->foreign((void *[]){task->parameter}, reach);
    return true;
}

static bool step_converter(struct task *task)
{
    running_in = task->stream->context;
    converter_run(task->staging, reach);
    return true;
}

static CUresult launch_converter(enum converter_kernel kernel, const unsigned grid[3],
                                 const unsigned block[3], CUstream stream, void **arguments)
{
    struct task task = {.step = step_converter,
                        .once = true,
                        .staging_size = converter_size,
                        .staging = converter_prepare(kernel, grid, block, arguments[0])};

    return stream_submit(stream, &task);
}

static bool step_delivery(struct task *task)
{
    running_in = task->stream->context;
    return delivery_run(task->staging, reach);
}

static CUresult launch_delivery(CUstream stream, void **arguments)
{
    struct task task = {.step = step_delivery,
                        .once = true,
                        .staging = malloc(delivery_size),
                        .staging_size = delivery_size};

    if (!task.staging)
        return CUDA_ERROR_OUT_OF_MEMORY;
    memcpy(task.staging, arguments[0], delivery_size);
    return stream_submit(stream, &task);
}

/* Kernels that take time go in short steps, so that a fault elsewhere can end them. */
static bool step_kit(struct task *task)
{
    ptrdiff_t op = task->function - functions;
    uint64_t elapsed = kit_now_ns() - task->start_ns, duration = 0;
    const struct operand *operand = task->operands;
    union kit_value values[KIT_MAX_PARAMETERS];

    memcpy(values, task->values, sizeof(values));
    for (int i = 0; kit_ops[op].parameters[i]; i++)
        if (kit_ops[op].parameters[i] != 'n')
            values[i].pointer = operand++->bytes;
    if (op == KIT_DELAY)
        return elapsed >= values[0].number;
    if (op == KIT_GATE)
        return __atomic_load_n((uint64_t *)values[0].pointer, __ATOMIC_SEQ_CST) ||
               elapsed >= values[1].number;
    if (op == KIT_KEEP_FILLING) {
        duration = values[3].number;
        values[3].number = 0;
    }
    kit_ops[op].run(values);
    return elapsed >= duration;
}

static CUresult launch(CUfunction function, CUstream stream, void **arguments)
{
    struct task task = {.function = function, .step = step_foreign, .once = true};
    ptrdiff_t op = function - functions;
    struct operand *operand = task.operands;
    const char *parameters;

    if (function->foreign) {
        memcpy(task.parameter, arguments[0], sizeof(task.parameter));
        return stream_submit(stream, &task);
    }
    parameters = kit_ops[op].parameters;
    task.step = step_kit;
    task.once = op == KIT_TRANSFORM || op == KIT_CHECK;
    for (int i = 0; parameters[i]; i++)
        memcpy(&task.values[i], arguments[i], sizeof(task.values[i]));
    for (int i = 0; parameters[i]; i++) {
        if (parameters[i] == 'n')
            continue;
        operand->address = task.values[i].number;
        operand->write = parameters[i] == 'w' || parameters[i] == 'o';
        if (parameters[i] == 'r' || parameters[i] == 'w')
            operand->size = task.values[i + 1].number;
        else if (operand->address || op != KIT_KEEP_FILLING)
            operand->size = sizeof(uint64_t);
        operand++;
    }
    return stream_submit(stream, &task);
}

CUresult kernel_launch(CUfunction function, const unsigned grid[3], const unsigned block[3],
                       CUstream stream, void **arguments)
{
    uint64_t threads = (uint64_t)block[0] * block[1] * block[2];

    if (!function || !grid[0] || !grid[1] || !grid[2] || !threads || threads > MAX_THREADS)
        return CUDA_ERROR_INVALID_VALUE;
    for (int kernel = 0; kernel < CONVERTER_KERNELS; kernel++)
        if (function == &converters[kernel])
            return launch_converter(kernel, grid, block, stream, arguments);
    return function == &delivery ? launch_delivery(stream, arguments)
                                 : launch(function, stream, arguments);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                        CUstream stream, void **arguments, void **extra)
{
    const unsigned grid[] = {grid_x, grid_y, grid_z}, block[] = {block_x, block_y, block_z};

    (void)shared;
    return CALL(NEEDS_HEALTH, extra ? CUDA_ERROR_INVALID_VALUE
                                    : kernel_launch(function, grid, block, stream, arguments));
}

static bool step_callback(struct task *task)
{
    task->callback(task->values[0].pointer);
    return true;
}

CUresult cuLaunchHostFunc(CUstream stream, void (*callback)(void *), void *argument)
{
    struct task task = {
        .step = step_callback, .callback = callback, .values = {{.pointer = argument}}};

    return CALL(NEEDS_HEALTH, stream_submit(stream, &task));
}
