"""The admin port, as Chromium and Prometheus see it."""
import os
import shutil
import subprocess

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from bench.harness import s3
from bench.harness.process import ACCESS_KEY, SECRET_KEY
from servers import client, read

FOLDER = "<img src=x onerror=alert(1)>&amp;/"


@pytest.fixture
def browser(tmp_path):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ["--headless", "--disable-gpu", "--disable-quic", "--disable-component-update",
                 "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                 "--window-size=1280,1200", f"--user-data-dir={tmp_path}",
                 *(["--no-sandbox"] if os.geteuid() == 0 else [])]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def test_the_dashboard(browser, direct, bucket, cache):
    def shows(element, words):
        WebDriverWait(browser, 30, 0.1).until(
            lambda _: words in browser.find_element(By.ID, element).text, f"{element}: {words}")

    def sign_in(secret):
        browser.find_element(By.ID, "key-id").clear()
        browser.find_element(By.ID, "key-id").send_keys(ACCESS_KEY)
        browser.find_element(By.ID, "secret").send_keys(secret + "\n")

    home = f"http://127.0.0.1:{cache.admin_port}/"
    browser.get(home)
    shows("hits-note", "of 0 reads")

    direct.put_object(Bucket=bucket, Key=FOLDER + "k", Body=bytes(1 << 20))
    reader = client(cache.url)
    for _ in range(4):
        read(reader, bucket, FOLDER + "k")
    shows("hits", "75%")
    shows("uncached", "$0.0000016")
    for _ in range(100):
        reader.head_object(Bucket=bucket, Key=FOLDER + "k")
    shows("advice", "--trust")
    shows("prefixes", "folder 1 4 4 MiB 1 MiB")
    assert bucket not in browser.page_source

    lines = browser.execute_script("""return [...document.querySelectorAll('canvas')].map(
        (canvas) => Chart.getChart(canvas).data.datasets[0].data.map((point) => point.y))""")
    assert len(lines) == 6 and all(any(line) for line in lines)
    loaded = browser.execute_script("return performance.getEntriesByType('resource')")
    assert loaded and all(entry["name"].startswith(home) for entry in loaded)
    assert browser.get_log("browser") == []

    sign_in("wrong")
    shows("sign-in-note", "The signature does not match")
    sign_in(SECRET_KEY)
    shows("prefixes", f"{bucket}/{FOLDER}")
    shows("advice", f"{bucket}/{FOLDER}*")
    assert not browser.find_elements(By.TAG_NAME, "img")

    cache.stop_cleanly()
    shows("status", "The cache does not answer")


def test_promtool_accepts_the_metrics(cache):
    client(cache.url).list_buckets()
    metrics = s3.fetch(cache.admin_port, "/metrics")
    assert b"\nebbcache_requests_total " in metrics
    subprocess.run(["promtool", "check", "metrics"], input=metrics, check=True)
