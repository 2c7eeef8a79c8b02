"""Opens the pages that `picket view` writes in headless Chromium."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


class Browser:
    def __init__(self, downloads):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium") or shutil.which("google-chrome") or ""
        for flag in ["--headless", "--disable-gpu", *OFFLINE]:
            options.add_argument(flag)
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
        options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
        service = Service(shutil.which("chromedriver"))
        self.driver = webdriver.Chrome(service=service, options=options)
        self.resize(1360, 860)

    def resize(self, width, height, scale=1):
        metrics = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def open(self, page):
        self.driver.get(page.as_uri())
        self.settle()

    def run(self, code, *arguments):
        return self.driver.execute_script(code, *arguments)

    def until(self, condition):
        WebDriverWait(self.driver, 120, 0.01).until(lambda _: condition())

    def settle(self):
        self.until(lambda: self.run("return document.body.ariaBusy") == "false")

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        code = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return self.run(code, selector)

    def text(self, selector):
        return "".join(self.texts(selector))

    def click(self, selector):
        self.find(selector).click()
        self.settle()

    def type(self, *lines):
        for line in lines:
            self.find("#prompt").send_keys(line + Keys.ENTER)
            self.settle()

    def press(self, key):
        self.run("document.activeElement.blur()")
        self.find("body").send_keys(key)
        self.settle()

    def go_to(self, step):
        self.run("const box = document.getElementById('step');"
                 "box.value = arguments[0]; box.dispatchEvent(new Event('change'))", step)
        self.settle()

    def damaged_roles(self):
        cells = self.driver.find_elements(By.CSS_SELECTOR, "td.damage")
        return [cell.get_attribute("class").split()[0] for cell in cells]

    def step(self):
        return int(self.text("#listing .present .number"))

    def pixels(self, canvas, colour):
        """How many pixels of a canvas have the colour of that name in the style sheet."""
        return self.run(
            """
            const canvas = document.getElementById(arguments[0]);
            const colour = getComputedStyle(document.body).getPropertyValue("--" + arguments[1]);
            const [r, g, b] = colour.match(/\\w\\w/g).map((pair) => parseInt(pair, 16));
            const wanted = (r | g << 8 | b << 16 | 255 << 24) >>> 0;
            const image = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
            return new Uint32Array(image.data.buffer).filter((pixel) => pixel === wanted).length;
            """,
            canvas,
            colour,
        )

    def complaints(self):
        log = self.driver.get_log("browser")
        return [entry["message"] for entry in log if "willReadFrequently" not in entry["message"]]
