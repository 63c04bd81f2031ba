"""Network cameras on loopback, which misbehave to order."""

import contextlib
import http.server
import re
import socket
import socketserver
import struct
import threading
import time

RTP_RATE = 90000
NTP_EPOCH = 2208988800  # seconds before Unix's
PAYLOAD_SIZE = 150


@contextlib.contextmanager
def serving(handler, tls=None):
    """Gives the port."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        server.daemon_threads = True
        server.handle_error = lambda *_: None  # clients hang up at any time
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def fragments(codec, unit):
    """RTP payloads, by RFC 6184 and RFC 7798."""
    if len(unit) <= PAYLOAD_SIZE:
        return [unit]
    if codec == "h264":
        start, kind, body = bytes([unit[0] & 0x60 | 28]), unit[0] & 31, unit[1:]
    else:
        start, kind, body = bytes([49 << 1, unit[1]]), unit[0] >> 1, unit[2:]
    payloads = []
    for at in range(0, len(body), PAYLOAD_SIZE):
        ends = (0x80 if at == 0 else 0) | (0x40 if at + PAYLOAD_SIZE >= len(body) else 0)
        payloads.append(start + bytes([ends | kind]) + body[at : at + PAYLOAD_SIZE])
    return payloads


class RtspCamera:
    """Plays frames, each a list of NAL units, and then ends with "bye", "close" or "silence".

    lose(frame, packet) says what to leave out. reports gives the wall time, in seconds, of the
    frames before which a sender report goes out. Without tcp, the status is its answer to a request
    for TCP, and with 200 it offers UDP all the same. ticks(frame) is the RTP clock, renumber gives
    the sequence numbers with which some frames start, and length makes it a recording.
    """

    def __init__(self, frames, codec="h264", ending="bye", **quirks):
        self.frames, self.codec, self.ending = frames, codec, ending
        self.lose = quirks.pop("lose", lambda frame, packet: False)
        self.reports = quirks.pop("reports", {})
        self.tcp_status = quirks.pop("tcp_status", None)
        self.rate = quirks.pop("rate", 25)
        self.pause = quirks.pop("pause", 0.002)
        self.first_time = quirks.pop("first_time", 5000)
        self.ticks = quirks.pop("ticks", lambda number: number * RTP_RATE // self.rate)
        self.renumber = quirks.pop("renumber", {})
        self.length = quirks.pop("length", "")
        self.answer_after = quirks.pop("answer_after", 0)
        assert not quirks
        self.requests = []

    def packets(self, number):
        """Each is 0 for RTP or 1 for RTCP, and its bytes."""
        stamp = (self.first_time + self.ticks(number)) % 2**32
        self.sequence = self.renumber.get(number, self.sequence)
        if number in self.reports:
            ntp = (self.reports[number] + NTP_EPOCH) << 32
            yield 1, struct.pack(">BBHIQIII", 0x80, 200, 6, 7, ntp, stamp, 0, 0)
        payloads = [part for unit in self.frames[number] for part in fragments(self.codec, unit)]
        for index, payload in enumerate(payloads):
            self.sequence += 1
            kind = 96 | (0x80 if index == len(payloads) - 1 else 0)
            if not self.lose(number, index):
                yield 0, struct.pack(">BBHII", 0x80, kind, self.sequence, stamp, 7) + payload

    def play(self, send):
        self.sequence = 100
        start = time.monotonic()
        for number in range(len(self.frames)):
            for channel, packet in self.packets(number):
                send(channel, packet)
            time.sleep(max(0, start + (number + 1) * self.pause - time.monotonic()))
        if self.ending == "bye":
            send(1, struct.pack(">BBHII", 0x81, 203, 2, 7, 0))

    def answer(self, request, udp_port):
        """Gives the status, more headers and the body."""
        if request.startswith("DESCRIBE"):
            name = {"h264": "H264", "hevc": "H265"}[self.codec]
            lines = ["v=0", "s=-", "t=0 0", "m=video 0 RTP/AVP 96", f"a=rtpmap:96 {name}/90000"]
            lines.insert(3, f"a=range:npt=0-{self.length}")
            time.sleep(self.answer_after)
            return 200, "", "\r\n".join([*lines, "a=control:track", ""])
        if not request.startswith("SETUP"):
            return 200, "", ""
        if "/TCP" in request and self.tcp_status is None:
            return 200, "Transport: RTP/AVP/TCP;interleaved=0-1\r\n", ""
        status = self.tcp_status if "/TCP" in request else 200
        return status, f"Transport: RTP/AVP;unicast;server_port={udp_port}-{udp_port}\r\n", ""

    def talk(self, link, udp):
        stream, client_port = link.makefile("rb"), None

        def send(channel, packet):
            if client_port:
                udp.sendto(packet, ("127.0.0.1", client_port + channel))
            else:
                link.sendall(struct.pack(">cBH", b"$", channel, len(packet)) + packet)

        while stream.peek(1):
            if stream.peek(1).startswith(b"$"):
                stream.read(struct.unpack(">xxH", stream.read(4))[0])
                continue
            request = b"".join(iter(lambda: stream.readline().strip(b"\r\n"), b"")).decode()
            self.requests.append(request)
            if ports := re.search(r"client_port=(\d+)", request):
                client_port = int(ports[1])
            status, headers, body = self.answer(request, udp.getsockname()[1])
            headers += re.search(r"CSeq: \d+", request)[0] + f"\r\nContent-Length: {len(body)}"
            link.sendall(f"RTSP/1.0 {status} -\r\nSession: 5\r\n{headers}\r\n\r\n{body}".encode())
            if request.startswith("PLAY"):
                self.play(send)
                if self.ending == "close":
                    link.shutdown(socket.SHUT_WR)

    @contextlib.contextmanager
    def running(self, tls=None):
        """Gives the URL."""

        def handle(link, *_):
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with socket.socket(type=socket.SOCK_DGRAM) as udp:
                udp.bind(("127.0.0.1", 0))
                self.talk(link, udp)

        with serving(handle, tls) as port:
            yield f"{'rtsps' if tls else 'rtsp'}://127.0.0.1:{port}/live"


def website(pages, pause=0.0, content_type=None, requests=None):
    """A handler. A page is bytes with a length, or a list of parts that stream out with none. A
    part of None keeps the connection open and silent. Each request's path is added to requests."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            page = pages.get(self.path)
            if requests is not None:
                requests.append(self.path)
            if page is None:
                self.send_error(404)
                return
            self.send_response(200)
            if content_type:
                self.send_header("Content-Type", content_type)
            if isinstance(page, bytes):
                self.send_header("Content-Length", len(page))
            self.end_headers()
            for part in [page] if isinstance(page, bytes) else page:
                if part is None:
                    self.rfile.read()
                    return
                self.wfile.write(part)
                time.sleep(pause)

        def log_message(self, *_):
            pass

    return Handler
