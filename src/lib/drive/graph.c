#include "drive/graph.h"

#include "cuda/ptx.h"

#define FIRST_DRIVER 12040
#define BYTES_FOR_A_BLOCK 8192

GR_INCLUDE_PTX(gr_delivery_ptx, "drive/delivery.ptx");

/* Nodes in a line. */
struct chain {
    cu_graph graph;
    cu_node last;
};

static int append(struct chain *chain, struct cu_node_parameters *node)
{
    cu_node before = chain->last;

    return GR_CU(cuGraphAddNode, &chain->last, chain->graph, before ? &before : NULL, NULL,
                 before != NULL, node);
}

static int append_kernel(struct chain *chain, cu_function function, const unsigned grid[3],
                         unsigned width, unsigned height, const void *parameter)
{
    struct cu_node_parameters node = {.type = CU_KERNEL_NODE};
    void *arguments[] = {(void *)parameter};

    node.kernel.function = function;
    memcpy(node.kernel.grid, grid, sizeof node.kernel.grid);
    memcpy(node.kernel.block, (unsigned[]){width, height, 1}, sizeof node.kernel.block);
    node.kernel.arguments = arguments;
    return append(chain, &node);
}

static int append_if_delivered(struct chain *chain, const struct gr_graph *graph,
                               cu_context context, uint64_t condition, const struct gr_feed *feed)
{
    struct cu_node_parameters node = {.type = CU_CONDITIONAL_NODE};
    struct cu_node_parameters child = {.type = CU_CHILD_NODE};
    unsigned grid[3];

    node.conditional.handle = condition;
    node.conditional.type = CU_IF;
    node.conditional.size = 1;
    node.conditional.context = context;
    int error = append(chain, &node);
    if (error)
        return error;

    struct chain body = {node.conditional.bodies[0], NULL};
    gr_launch_grid(&feed->conversion, grid);
    if (feed->converter_kernel)
        error = append_kernel(&body, feed->converter_kernel, grid, GR_BLOCK_WIDTH, GR_BLOCK_HEIGHT,
                              &feed->conversion);
    child.child = graph->inner;
    return error || !graph->inner ? error : append(&body, &child);
}

static void destroy(cu_executable *executable)
{
    if (*executable)
        gr_cu.cuGraphExecDestroy(*executable);
    *executable = NULL;
}

int gr_graph_build(struct gr_graph *graph, const struct gr_gpu *gpu, const struct gr_feed *feed)
{
    struct gr_delivery delivery = feed->delivery;
    struct chain chain = {NULL, NULL};

    destroy(&graph->executable);
    int error = GR_CU(cuGraphCreate, &chain.graph, 0);
    if (error)
        return error;
    delivery.has_condition = graph->inner || feed->converter_kernel;
    if (delivery.has_condition)
        error = GR_CU(cuGraphConditionalHandleCreate, &delivery.condition, chain.graph,
                      gpu->context, 0, 0);
    if (!error)
        error = append_kernel(&chain, graph->deliver, (unsigned[]){graph->blocks, 1, 1},
                              GR_DELIVERY_THREADS, 1, &delivery);
    if (!error && delivery.has_condition)
        error = append_if_delivered(&chain, graph, gpu->context, delivery.condition, feed);
    if (!error)
        error = GR_CU(cuGraphInstantiateWithFlags, &graph->executable, chain.graph, 0);
    if (error)
        graph->executable = NULL;
    gr_cu.cuGraphDestroy(chain.graph);
    return error;
}

static int load(struct gr_graph *graph, const struct gr_gpu *gpu,
                const struct gpuring_drive_options *options)
{
    int version = 0, processors = 1;
    int error = GR_CU(cuDriverGetVersion, &version);

#define LACKS(name, suffix, parameters) || !gr_cu.name
    if (!error && (version < FIRST_DRIVER CU_GRAPH_FUNCTIONS(LACKS)))
        return gr_fail(ENOTSUP, "driving a graph needs an NVIDIA driver for CUDA 12.4 or later");
    if (!error)
        error = GR_CU(cuDeviceGetAttribute, &processors, CU_MULTIPROCESSORS, gpu->device);
    uint64_t copiers = options->converter ? UINT64_MAX : options->size / BYTES_FOR_A_BLOCK + 1;
    uint64_t most = processors > 1 ? processors - 1 : 1;
    graph->blocks = 1 + (options->cell ? 0 : (unsigned)(copiers < most ? copiers : most));
    if (!error)
        error = GR_CU(cuModuleLoadData, &graph->module, gr_delivery_ptx);
    return error ? error
                 : GR_CU(cuModuleGetFunction, &graph->deliver, graph->module, GR_DELIVERY_KERNEL);
}

int gr_graph_start(struct gr_graph *graph, const struct gr_gpu *gpu,
                   const struct gpuring_drive_options *options)
{
    static const struct gr_feed no_feed;
    int error = load(graph, gpu, options);

    if (error || !options->graph)
        return error;
    /* Only the driver knows all that a conditional node may hold, so ask it. */
    if (gr_cu.cuGraphClone(&graph->inner, options->graph) != CU_OK)
        graph->inner = NULL;
    if (graph->inner && gr_graph_build(graph, gpu, &no_feed) == 0)
        return 0;
    if (graph->inner)
        gr_cu.cuGraphDestroy(graph->inner);
    graph->inner = NULL;
    error = GR_CU(cuGraphInstantiateWithFlags, &graph->separate, options->graph, 0);
    if (error)
        graph->separate = NULL;
    return error == -EIO ? gr_fail(EINVAL, "cannot use this graph: %s", gpuring_error()) : error;
}

void gr_graph_free(struct gr_graph *graph)
{
    destroy(&graph->executable);
    destroy(&graph->separate);
    if (graph->inner)
        gr_cu.cuGraphDestroy(graph->inner);
    if (graph->module)
        gr_cu.cuModuleUnload(graph->module);
}
