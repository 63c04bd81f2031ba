/* Graphs. Each is a line of tasks, which a launch queues again. Dependencies are ignored. */
#include "internal.h"

#include <stdlib.h>
#include <string.h>

#define CONDITIONS 256

struct step {
    struct task task;
    CUgraph body; /* of a conditional node, whose task has only the condition */
};

struct CUgraph_st {
    struct step *steps;
    size_t count;
    CUgraph self; /* where a conditional node's caller finds its body */
};

CUgraph graph_recording;

static atomic_bool conditions[CONDITIONS];

CUgraph graph_new(void)
{
    CUgraph graph = calloc(1, sizeof(*graph));

    if (!graph)
        abort();
    return graph->self = graph;
}

static struct task copy_of(const struct task *task)
{
    struct task copy = *task;

    if (!task->staging)
        return copy;
    copy.staging = malloc(task->staging_size);
    if (!copy.staging)
        abort();
    memcpy(copy.staging, task->staging, task->staging_size);
    for (int i = 0; i < MAX_OPERANDS; i++)
        if (task->operands[i].bytes == task->staging)
            copy.operands[i].bytes = copy.staging;
    return copy;
}

void graph_add(CUgraph graph, const struct task *task)
{
    struct step *steps = realloc(graph->steps, (graph->count + 1) * sizeof(*steps));

    if (!steps)
        abort();
    graph->steps = steps;
    steps[graph->count++] = (struct step){.task = *task};
}

/* Copies the tasks of a graph and of its bodies. As in CUDA, a body may not call the host. */
static CUresult add_all(CUgraph to, CUgraph from,
                        atomic_bool *condition) // NOLINT(misc-no-recursion)
{
    CUresult result = from ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;

    for (size_t i = 0; !result && i < from->count; i++) {
        const struct step *step = &from->steps[i];
        if (step->body) {
            result = add_all(to, step->body, step->task.condition);
        } else if (condition && step->task.callback) {
            result = CUDA_ERROR_NOT_SUPPORTED;
        } else {
            struct task copy = copy_of(&step->task);
            copy.condition = condition;
            graph_add(to, &copy);
        }
    }
    return result;
}

static CUresult destroy(CUgraph graph) // NOLINT(misc-no-recursion)
{
    if (!graph)
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < graph->count; i++) {
        free(graph->steps[i].task.staging);
        destroy(graph->steps[i].body);
    }
    free(graph->steps);
    free(graph);
    return CUDA_SUCCESS;
}

static CUresult flatten(CUgraph *copy, CUgraph graph)
{
    CUresult result = add_all(*copy = graph_new(), graph, NULL);

    if (result)
        destroy(*copy);
    return result;
}

static CUresult add_node(CUgraph graph, CUgraphNodeParams *node)
{
    if (node->type == CU_GRAPH_NODE_TYPE_GRAPH)
        return add_all(graph, node->graph.graph, NULL);
    if (node->type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
        graph_add(graph, &(struct task){.condition = graph_condition(node->conditional.handle)});
        node->conditional.phGraph_out = &(graph->steps[graph->count - 1].body = graph_new())->self;
        return CUDA_SUCCESS;
    }
    if (node->type != CU_GRAPH_NODE_TYPE_KERNEL)
        return CUDA_ERROR_NOT_SUPPORTED;
    graph_recording = graph;
    CUresult result = kernel_launch(
        node->kernel.func,
        (unsigned[]){node->kernel.gridDimX, node->kernel.gridDimY, node->kernel.gridDimZ},
        (unsigned[]){node->kernel.blockDimX, node->kernel.blockDimY, node->kernel.blockDimZ}, NULL,
        node->kernel.kernelParams);
    graph_recording = NULL;
    return result;
}

static CUresult launch(CUgraph graph, CUstream stream)
{
    CUresult result = graph ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;

    for (size_t i = 0; !result && i < graph->count; i++) {
        struct task copy = copy_of(&graph->steps[i].task);
        result = stream_submit(stream, &copy);
    }
    return result;
}

atomic_bool *graph_condition(uint64_t handle)
{
    return &conditions[handle % CONDITIONS];
}

CUresult cuGraphCreate(CUgraph *graph, unsigned flags)
{
    (void)flags;
    return CALL(NEEDS_INIT, ANSWER(graph, graph_new()));
}

CUresult cuGraphClone(CUgraph *copy, CUgraph graph)
{
    return CALL(NEEDS_INIT, flatten(copy, graph));
}

CUresult cuGraphDestroy(CUgraph graph)
{
    return CALL(NEEDS_INIT | GIVES_BACK, destroy(graph));
}

CUresult cuGraphConditionalHandleCreate(CUgraphConditionalHandle *handle, CUgraph graph,
                                        CUcontext context, unsigned value, unsigned flags)
{
    static uint64_t handles;

    (void)graph, (void)context, (void)value, (void)flags;
    return CALL(NEEDS_HEALTH, ANSWER(handle, handles++));
}

CUresult cuGraphAddNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *before,
                           const CUgraphEdgeData *edges, size_t count,
                           CUgraphNodeParams *parameters)
{
    (void)before, (void)edges, (void)count;
    *node = (CUgraphNode)graph;
    return CALL(NEEDS_HEALTH, add_node(graph, parameters));
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags)
{
    (void)flags;
    return CALL(NEEDS_HEALTH, flatten((CUgraph *)executable, graph));
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream)
{
    return CALL(NEEDS_HEALTH, launch((CUgraph)executable, stream));
}

CUresult cuGraphExecDestroy(CUgraphExec executable)
{
    return CALL(NEEDS_INIT | GIVES_BACK, destroy((CUgraph)executable));
}
