"""An RTSP camera on loopback that films one shade of grey. It is a process, so that a test can kill
it or stop it, and it writes its own H.264, so that it needs no encoder."""

import itertools
import re
import socket
import struct
import sys
import threading
import time

KEY_FRAME_PERIOD = 0.4  # seconds
RTP_PAYLOAD = 1400  # bytes


class GreyCamera:
    """The test's side. The port stays taken while the camera is off, and refuses connections."""

    def __init__(self, tool, shade=100, rate=25):
        self.tool, self.shade, self.rate = tool, shade, rate
        self.socket = bound_to(0)
        self.port = self.socket.getsockname()[1]
        self.url = f"rtsp://127.0.0.1:{self.port}/cam"

    def start(self, size=(160, 96)):
        arguments = [__file__, self.port, self.shade, self.rate, *size]
        self.process = self.tool.start("-S", *arguments, program=sys.executable)
        self.process.says("listening")
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()


def bound_to(port):
    server = socket.socket()
    server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    server.bind(("127.0.0.1", port))
    return server


def golomb(*numbers):
    """Unsigned Exp-Golomb codes, as a string of bits."""
    return "".join(f"{n + 1:b}".zfill(2 * (n + 1).bit_length() - 1) for n in numbers)


def aligned(bits):
    return bits + "0" * (-len(bits) % 8)


def nal_unit(header, bits):
    bits = aligned(bits + "1")
    body = int(bits, 2).to_bytes(len(bits) // 8, "big")
    return bytes([header]) + re.sub(b"\0\0(?=[\0-\3])", b"\0\0\3", body)


def group_of_pictures(width, height, shade, rate):
    """The NAL units of a key frame, and of the frames that repeat it, in the baseline profile."""
    columns, rows = -(-width // 16), -(-height // 16)
    crop = golomb(0, (columns * 16 - width) // 2, 0, (rows * 16 - height) // 2)
    timing = f"00001{1:032b}{2 * rate:032b}1000"
    no_reordering = "11" + golomb(0, 0, 15, 15, 0, 1)
    # Frame numbers of 8 bits, pictures in their order, and one reference frame.
    sequence = f"{66:08b}11000000{40:08b}{golomb(0, 4, 2, 1)}0{golomb(columns - 1, rows - 1)}111"
    picture = f"{golomb(0, 0)}00{golomb(0, 0, 0)}000{golomb(0, 0, 0)}100"
    unfiltered = golomb(0, 1)

    # The top row of macroblocks is raw samples, and each of the rest copies the one above it.
    key = f"{golomb(0, 7, 0)}{0:08b}{golomb(0)}00{unfiltered}"
    for _ in range(columns):
        key = aligned(key + golomb(25)) + f"{shade:08b}" * 256 + f"{128:08b}" * 128
    key += (golomb(1, 2, 0) + "000011") * columns + (golomb(1, 2, 0) + "1") * columns * (rows - 2)

    sets = [nal_unit(0x67, f"{sequence}{crop}1{timing}{no_reordering}"), nal_unit(0x68, picture)]
    return [[*sets, nal_unit(0x65, key)]] + [
        [nal_unit(0x41, f"{golomb(0, 5, 0)}{number:08b}000{unfiltered}{golomb(columns * rows)}")]
        for number in range(1, round(rate * KEY_FRAME_PERIOD))
    ]


def payloads(unit):
    """A NAL unit, in fragments if it is long (RFC 6184)."""
    if len(unit) <= RTP_PAYLOAD:
        yield unit
        return
    for start in range(1, len(unit), RTP_PAYLOAD):
        ends = (start == 1) << 7 | (start + RTP_PAYLOAD >= len(unit)) << 6
        yield bytes([unit[0] & 0xE0 | 28, ends | unit[0] & 0x1F]) + unit[start:][:RTP_PAYLOAD]


def play(connection, frames, rate):
    frames = [[part for unit in units for part in payloads(unit)] for units in frames]
    sequence, due = itertools.count(), time.monotonic()
    for number, parts in enumerate(itertools.cycle(frames)):
        packets = b""
        for index, part in enumerate(parts, 1):
            kind = 96 | (index == len(parts)) << 7
            header = 0x80, kind, next(sequence) % 65536, 1000 + number * 90000 // rate, 1
            packets += struct.pack("!cxHBBHII", b"$", 12 + len(part), *header) + part
        connection.sendall(packets)
        due = max(due + 1 / rate, time.monotonic() - 0.1)
        time.sleep(max(0, due - time.monotonic()))


def serve(connection, frames, rate):
    sdp = "v=0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:video\r\n"
    answers = {
        "DESCRIBE": f"Content-Type: application/sdp\r\nContent-Length: {len(sdp)}\r\n\r\n{sdp}",
        "SETUP": "Session: 1\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n\r\n",
    }
    with connection, connection.makefile(errors="replace") as lines:
        try:
            while request := "".join(itertools.takewhile(str.strip, lines)):
                method, number = request.split()[0], re.search(r"CSeq: (\d+)", request)[1]
                only_udp = method == "SETUP" and "/TCP" not in request
                status = "461 Unsupported Transport" if only_udp else "200 OK"
                rest = answers.get(method, "\r\n")
                connection.sendall(f"RTSP/1.0 {status}\r\nCSeq: {number}\r\n{rest}".encode())
                if method == "PLAY":
                    play(connection, frames, rate)
        except ConnectionError:
            pass


def main(port, shade, rate, width, height):
    frames = group_of_pictures(width, height, shade, rate)
    server = bound_to(port)
    server.listen()
    print("listening", file=sys.stderr, flush=True)
    while True:
        connection = server.accept()[0]
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=serve, args=(connection, frames, rate)).start()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
