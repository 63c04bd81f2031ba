"""Carries images between a ring and a ROS 2 topic of sensor_msgs/Image.

python ros_bridge.py from-ros /camera/image_raw cam0
python ros_bridge.py to-ros /detections/image results
"""

import array
import contextlib
import sys

import numpy as np
import rclpy
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image

import gpuring

FORMATS = {"mono8": "gray", "rgb8": "rgb24", "bgr8": "bgr24", "rgba8": "rgba", "bgra8": "bgra"}
ENCODINGS = {format: encoding for encoding, format in FORMATS.items()}


def from_ros(node: Node, topic: str, name: str) -> None:
    def publish(message: Image) -> None:
        desc = gpuring.Image(FORMATS[message.encoding], message.width, message.height)
        rows = np.frombuffer(message.data, np.uint8).reshape(message.height, message.step)
        pixels = rows[:, : desc.pitches[0]].reshape(-1)
        time_ns = message.header.stamp.sec * 10**9 + message.header.stamp.nanosec
        try:
            producer.publish(pixels, desc, source_time_ns=time_ns, timeout=0)
        except TimeoutError:  # a slow reader must not block the node
            producer.drop()

    with gpuring.create(name, memory="auto").producer() as producer:
        node.create_subscription(Image, topic, publish, qos_profile_sensor_data)
        while True:
            rclpy.spin_once(node, timeout_sec=0.1)  # returning lets Ctrl-C through


def to_ros(node: Node, topic: str, name: str) -> None:
    publisher = node.create_publisher(Image, topic, qos_profile_sensor_data)
    for frame in gpuring.open(name).consumer("latest"):
        copy = frame.copy("host")
        if not isinstance(desc := copy.desc, gpuring.Image) or desc.format not in ENCODINGS:
            sys.exit(f"ring {name!r} has {desc}, and this takes only {list(ENCODINGS)}")
        message = Image(height=desc.height, width=desc.width, step=desc.pitches[0])
        message.encoding, message.data = ENCODINGS[desc.format], array.array("B", bytes(copy))
        stamp = message.header.stamp
        stamp.sec, stamp.nanosec = divmod(frame.source_time_ns or 0, 10**9)
        publisher.publish(message)


if __name__ == "__main__":
    direction, topic, name = sys.argv[1:]
    rclpy.init(signal_handler_options=rclpy.signals.SignalHandlerOptions.NO)
    with contextlib.suppress(KeyboardInterrupt):
        {"from-ros": from_ros, "to-ros": to_ros}[direction](Node("gpuring_bridge"), topic, name)
