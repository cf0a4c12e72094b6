// Models that are written in Rust and in Python.

import { getNode, getButton, expect, expectTime, goTo, submit, test } from "./fixtures.js";

test("a Rust model is read-only, has adjustable parameters, and shows its structure as it changes", async ({ page, openViewer }) => {
  await openViewer([process.env.SERVERLESS]);
  await expect(getButton(page, "Edit")).toBeHidden();
  const instances = page.locator('[data-path^="platform.instance"]');
  await expect(instances).toHaveCount(0);
  await page.keyboard.press("ArrowRight");
  await page.keyboard.press("ArrowRight");
  await expect(getNode(page, "platform.instance[0]")).toBeVisible();
  await page.keyboard.press("Home");
  await expect(instances).toHaveCount(0);

  // Without keep-alive, each request waits for a cold start.
  await page.getByLabel("keep_alive").fill("0");
  await page.getByLabel("keep_alive").press("Enter");
  await expect(page.getByLabel("keep_alive")).toHaveClass("overridden");
  await goTo(page, "50");
  await expect(page.locator("#results dt:text-is('turnaround') + dd")).toHaveText("3");
});

test("a Python model shows its states and processes, and has adjustable parameters", async ({ page, openViewer, saveModel }) => {
  const script = saveModel(`
import imminent as im
import imminent.process as simpy

class Ticker(im.Atomic):
    outputs = {"tick": float}
    def __init__(self, period):
        self.period, self.count = period, 0
    def time_advance(self):
        return self.period
    def output(self, y):
        y.tick.send(float(self.count))
    def internal(self):
        self.count += 1

def baker(env):
    while True:
        yield env.timeout(4)

def build(period=2):
    model, env = im.Coupled(), simpy.Environment()
    env.process(baker(env))
    model.add("ticker", Ticker(period))
    model.add("bakery", env)
    return model

im.main(build)
`, "model.py");
  await openViewer([process.env.PYTHON, script]);
  await expect(getButton(page, "Edit")).toBeHidden();
  await page.getByLabel("period").fill("3");
  await page.getByLabel("period").press("Enter");
  await expect(page.locator("#status")).toHaveText("Next event at 0");
  await expect(page.getByLabel("period")).toHaveClass("overridden");
  await goTo(page, "9");
  await expect(page.locator("#processes")).toContainText("bakertimeout(4)");
  await submit(page, "#search", "ticker");
  await expect(page.locator("#inspector pre")).toContainText(/count\W+3/);
  await page.keyboard.press("ArrowLeft");
  await expectTime(page, "8");
});
