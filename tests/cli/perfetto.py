"""A trace in Perfetto's own importer, which runs in Chromium. .ci/browser runs this.

$GPURING_PERFETTO is a folder with Perfetto's page.
"""

import functools
import http.server
import os
import threading

import pytest
from chromium import start_chromium
from harness import eventually
from steps import HOSTILE, Step, service
from test_trace import Trace, trace_until

OPEN = "window.postMessage({perfetto: {title: 't', buffer: new TextEncoder().encode(arguments[0]).buffer}})"
QUERY = """const [sql, done] = arguments;
    app.trace.engine.query(sql).then((result) => {
        const rows = [];
        for (const row = result.iter({}); row.valid(); row.next())
            rows.push(result.columns().map((column) => String(row.get(column))));
        done(rows);
    }, (error) => done(String(error)));"""
ARROWS = """select a.thread_name, a.name, extract_arg(a.arg_set_id, 'args.sequence'),
        b.thread_name, b.name, extract_arg(b.arg_set_id, 'args.sequence')
    from flow join thread_slice a on a.id = slice_out join thread_slice b on b.id = slice_in"""


@pytest.fixture
def perfetto():
    """A function that opens a trace, and gives one that answers SQL about it."""

    def load(data):
        chromium.get(f"http://127.0.0.1:{server.server_port}/")
        eventually(lambda: chromium.execute_script("return Boolean(window.app)"))
        chromium.execute_script(OPEN, data.decode())
        eventually(lambda: chromium.execute_script("return Boolean(app.trace)"))
        return functools.partial(chromium.execute_async_script, QUERY)

    files = functools.partial(
        http.server.SimpleHTTPRequestHandler, directory=os.environ["GPURING_PERFETTO"]
    )
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with start_chromium() as chromium:
            yield load
        server.shutdown()


def test_perfetto_finds_every_slice_and_arrow(driver, perfetto):
    service(driver)
    Step(driver, HOSTILE, "boxes", keep=1, guess=1, out=HOSTILE)
    tracer = trace_until(driver, b'"hand-off"', 300)
    tracer.pause()
    data = driver.read("trace.json")  # which is all that a killed tracer leaves
    driver.close()
    trace, ask = Trace(data + b"]"), perfetto(data)

    ask("include perfetto module slices.with_context")
    assert ask("select name from stats where severity != 'info' and value > 0") == []
    assert ask("select count(*), max(depth) from thread_slice") == [
        [str(sum(map(len, trace.tracks.values()))), "0"]
    ]

    def place(each):
        return [trace.names[each["tid"]], each["name"], str(each["args"]["sequence"])]

    assert sorted(ask(ARROWS)) == sorted(place(a) + place(b) for _, a, b in trace.arrows())
    assert len(trace.arrows()) >= 150 and trace.slices("GPU write")
