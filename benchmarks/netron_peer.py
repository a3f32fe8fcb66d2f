"""Netron's time from page load to a drawn graph, in a headless Chromium that can reach only this machine."""

import logging
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import netron
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

_HOST = "127.0.0.1"
_TIMEOUT_S, _POLL_S = 300, 0.02
_FLAGS = (
    "--headless=new",
    "--no-sandbox",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--no-proxy-server",
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {_HOST}",
    "--window-size=1600,1000",
)


@contextmanager
def browser(first_model: Path) -> Iterator[webdriver.Chrome]:
    """It has already drawn `first_model`, so that neither its start nor the cookie notice is timed."""
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        raise SystemExit("Netron needs a browser. On Debian: sudo apt-get install chromium chromium-driver")
    os.environ.update(SE_OFFLINE="true", SE_AVOID_STATS="true")
    logging.getLogger("netron").setLevel(logging.WARNING)
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in _FLAGS:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        chrome.set_script_timeout(_TIMEOUT_S)
        drawing_time_s(chrome, first_model)
        yield chrome


def drawing_time_s(chrome: webdriver.Chrome, model: Path) -> float:
    chrome.get("about:blank")
    address = netron.start(str(model), (_HOST, 0), browse=False)
    try:
        started = time.perf_counter()
        chrome.get(f"http://{_HOST}:{address[1]}/")
        WebDriverWait(chrome, _TIMEOUT_S, _POLL_S).until(_is_drawn)
        return time.perf_counter() - started
    finally:
        netron.stop(address)


def _is_drawn(chrome: webdriver.Chrome) -> bool:
    state, button = chrome.execute_script(
        "return [document.body.className, document.getElementById('message-button').innerText]"
    )
    if "notification" in state.split() and button == "Accept":
        chrome.find_element(By.ID, "message-button").click()
    return bool(state == "default")
