"""The two ends of a channel of float32 CUDA tensors on NVIDIA's HoloMQ, for handoff.py.

A client gets its endpoints from the catalog of a compiled graph. Each side therefore compiles a
graph of one operator that stands for the other side, and never runs it.
"""

import datetime
from typing import Any

import holoscan


def _catalog(topic: str, elements: int, for_publisher: bool) -> Any:
    tensor, execution = holoscan.tensor, holoscan.execution
    size, uri = elements * 4, f"holomq://handoff/{topic}"
    bounds = tensor.TensorBounds(max_rank=1, max_shape=[elements], max_byte_span=size)
    form = {
        "memory_kind": tensor.MemoryKind.CUDA_DEVICE,
        "dtype": tensor.DLDataType(2, 32, 1),
        "rank": 1,
    }
    contract = tensor.TensorBoundaryContract(
        representation=tensor.TensorRepresentation(**form),
        bounds=bounds,
        transfer=tensor.TensorTransferPolicy(
            foreign_emit_policy=tensor.InterfaceTensorEmitPolicy.COPY_IF_NEEDED,
            max_staging_byte_span=size,
        ),
    )

    class Reader(holoscan.Operator):  # type: ignore[misc]
        port = holoscan.Input("port", holoscan.Tensor)

        def setup(self, spec: Any) -> None:
            spec.input(self.port).expects_tensor(tensor.InputSpec(bounds=bounds, **form))

        def contract(self) -> Any:
            return holoscan.Contract().trigger(holoscan.OnEach(self.port))

        def compute(self, context: Any) -> None:
            pass

    class Writer(holoscan.Operator):  # type: ignore[misc]
        port = holoscan.Output("port", holoscan.Tensor)

        def setup(self, spec: Any) -> None:
            output = tensor.OutputSpec(storage="runtime_pool", bounds=bounds, **form)
            spec.output(self.port).produces_tensor(output)

        def contract(self) -> Any:
            clock = holoscan.OnClock(period=datetime.timedelta(milliseconds=10))
            return holoscan.Contract().trigger(clock)

        def compute(self, context: Any) -> None:
            pass

    graph = holoscan.Graph(topic, default_clock=holoscan.RealtimeClock)
    binding, gpu = execution.DeploymentBinding(), execution.DeviceId(0)
    boundary = graph.import_topic if for_publisher else graph.export_topic
    end = boundary(uri, holoscan.payload.TensorType, endpoint_name=topic, tensor=contract)
    if for_publisher:
        graph.add_flow(end.output, graph.op(Reader, "reader").port)
        binding.bind_imported_topic_device(endpoint_name=topic, device=gpu)
    else:
        graph.add_flow(graph.op(Writer, "writer").port, end.input)
        binding.bind_tensor_output_device(operator_path="writer", output_port="port", device=gpu)
    plan = holoscan.compile(graph, holoscan.CompileOptions(deployment=binding))
    if not plan.ok:
        raise SystemExit(plan.summary())
    return plan.endpoint_catalog


class Client:
    def __init__(self, topic: str, elements: int, publishes: bool) -> None:
        self._catalog = _catalog(topic, elements, publishes)
        self._runtime = holoscan.channel.Runtime()
        make = self._runtime.publisher if publishes else self._runtime.subscriber
        self.endpoint = make(self._catalog, topic)
