"""Which way frames take where Vulkan is there, and what its failure does. fake_vulkan.c decodes
nothing, so tests/gpu judges the pixels."""

import pytest
from frames import clip as y4m_clip
from frames import ffmpeg
from harness import eventually
from inputs import helper

NV12 = ("-pix_fmt", "yuv420p")


@pytest.fixture
def vulkan(driver, codecs):
    folder = helper("libvulkan.so.1").parent
    driver.env["LD_LIBRARY_PATH"] = f"{folder}:{driver.env['LD_LIBRARY_PATH']}"
    return driver


def h264(size, *options):
    return ffmpeg(
        "-f",
        "lavfi",
        "-i",
        f"testsrc=s={size}",
        "-frames",
        6,
        "-c:v",
        "libx264",
        *options,
        "-f",
        "h264",
        "-",
    )


def test_status_and_doctor_show_it(vulkan):
    process = vulkan.start(
        "cameras", "cam=" + vulkan.file("a.h264", h264("64x64", *NV12)), "--loop"
    )
    (source,) = vulkan.ring_when(lambda ring: ring["published"] > 1)["sources"]
    assert (source["decoder"], source["decoder_api"]) == ("gpu", "vulkan")
    assert b"gpu decoder through vulkan" in vulkan.run("stat", "cam").output
    assert "decoded on the GPU through Vulkan" in process.interrupt()
    assert b"H.264, HEVC through Vulkan" in vulkan.run("doctor").output


def test_a_stream_moves_to_the_cpu_and_back_as_it_grows_and_changes(vulkan):
    parts = [h264("64x64", *NV12), h264("1280x720", *NV12), h264("64x64"), h264("32x32", *NV12)]
    clip = vulkan.file("a.h264", b"".join(parts) + parts[0])
    reader = vulkan.waiting_reader()
    said = vulkan.run("cameras", f"cam={clip}", "--slots", 32).messages
    ways = [line.split("decoded on the ")[1] for line in said.splitlines() if "running:" in line]
    assert ways == ["GPU through Vulkan"] * 2 + ["CPU"] * 2 + ["GPU through Vulkan"]
    assert "received 30 frames, 0 skipped" in reader.finish()


@pytest.mark.parametrize("fails", ["", "cuDevicePrimaryCtxRetain"], ids=["context", "no context"])
def test_streams_beyond_64_stay_on_vulkan_with_or_without_an_idle_context(vulkan, fails):
    vulkan.env |= {"TEST_DRIVER_FAIL": fails} if fails else {}
    clip = vulkan.file("a.h264", h264("64x64", *NV12))
    process = vulkan.start("cameras", *(f"cam{n}={clip}" for n in range(66)), "--loop", "--fps", 2)
    eventually(lambda: len(process.cameras_that("running:")) == 66)
    process.interrupt()
    assert len(process.cameras_that("decoded on the GPU through Vulkan")) == 66


def test_interlaced_video_is_left_to_another_decoder_whole(vulkan):
    clip = vulkan.file("a.h264", h264("64x64", *NV12, "-flags", "+ildct"))
    assert vulkan.run("send", "cam", clip, "--decode", "auto").frames == 6
    assert "interlaced" in vulkan.run("send", "cam", clip, "--decode", "vulkan", code=1).messages


@pytest.mark.parametrize("how", [b"", b"hangs"], ids=["lost", "hangs"])
@pytest.mark.parametrize("command", ["cameras", "send"])
def test_a_failed_device_ends_the_process_and_its_streams_as_failed(vulkan, command, how):
    clip = vulkan.file("a.h264", h264("64x64", *NV12))
    words = [f"cam={clip}", f"other={clip}"] if command == "cameras" else ["cam", clip, "--fps", 50]
    process = vulkan.start(command, *words, "--decode", "vulkan", "--loop")
    reader = vulkan.joined_reader()
    vulkan.file("vulkan-fails.part", how)
    (vulkan.folder / "vulkan-fails.part").rename(vulkan.folder / "vulkan-fails")
    assert "Vulkan device has failed" in process.finish(1)
    reader.finish(4)


def test_a_failed_device_fails_the_streams_of_cameras_that_do_not_use_it(vulkan):
    plain, coded = vulkan.file("a.y4m", y4m_clip(10)), vulkan.file("a.h264", h264("64x64", *NV12))
    process = vulkan.start("cameras", f"cam={plain}", f"other={coded}", "--loop")
    reader = vulkan.joined_reader()
    eventually(lambda: process.cameras_that("through Vulkan"))
    vulkan.file("vulkan-fails", b"")
    assert "the GPU has failed" in process.finish(1)
    reader.finish(4)
