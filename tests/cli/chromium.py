"""Starts Debian's Chromium, with no window and no network but loopback."""

import os
import shutil

from selenium import webdriver


def start_chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    flags = ["headless", "disable-gpu", "disable-dev-shm-usage", "window-size=1600,1000"]
    # Whatever Chromium would fetch for itself, it reaches only the test's server.
    flags += ["no-proxy-server", "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    flags += ["no-sandbox"] * (os.geteuid() == 0)  # which does not start for root
    for flag in flags:
        options.add_argument(f"--{flag}")
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))
