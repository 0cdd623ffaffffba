"""Usage: browse.py PAGE [WIDTH [PICTURE]]. Prints, as JSON, what Chromium shows of the page."""

import json
import sys
from pathlib import Path

from selenium import webdriver

OBSERVE = """
const count = selector => document.querySelectorAll(selector).length;
return {
  title: document.title,
  text: document.body.innerText,
  verdict: document.querySelector('#verdict').innerText,
  blocks: Object.fromEntries(
    [...document.querySelectorAll('pre')].map(block => [block.className, block.innerText])),
  boxes: [...document.querySelectorAll('figure g rect')]
    .filter(box => box.getBoundingClientRect().width > 0).length,
  plots: count('.plots svg'),
  passed_cells: count('#ops td.pass'),
  failed_cells: count('#ops td.fail'),
  images: count('img, script'),
  requests: performance.getEntriesByType('resource').length,
  overflows: document.documentElement.scrollWidth > document.documentElement.clientWidth,
};
"""

page, width, picture = (sys.argv[1:] + ["1100", ""][len(sys.argv) - 2 :])[:3]
options = webdriver.ChromeOptions()
for flag in (
    "--headless",
    "--no-sandbox",
    "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND",
):
    options.add_argument(flag)
options.add_experimental_option(
    "mobileEmulation", {"deviceMetrics": {"width": int(width), "height": 2400}}
)
with webdriver.Chrome(options, webdriver.ChromeService("/usr/bin/chromedriver")) as browser:
    browser.get(Path(page).resolve().as_uri())
    for summary in browser.find_elements("css selector", "details:not([open]) > summary")[:3]:
        summary.click()
    seen = browser.execute_script(OBSERVE)
    seen["errors"] = [entry["message"] for entry in browser.get_log("browser")]
    if picture:
        browser.save_screenshot(picture)
print(json.dumps(seen))
