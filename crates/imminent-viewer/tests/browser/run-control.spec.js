import { EXAMPLES, getNode, getButton, expect, expectTime, goTo, submit, test } from "./fixtures.js";

const GPT = `${EXAMPLES}gpt.toml`;
const CLOCK = `components.clock = { type = "pulse_generator", period = 1 }`;

test("a step shows phases, imminent components and messages", async ({ page, openViewer }) => {
  await openViewer(GPT);
  await expect(page.locator(".imminent .name")).toHaveText("arrivals");
  await getButton(page, "Step").click();
  await expectTime(page, "10");
  await expect(getNode(page, "cpu").locator(".status text")).toHaveText(["busy", "σ 5"]);
  await expect(page.locator(".imminent .name")).toHaveText("cpu");
  await expect(page.locator(".wire.busy")).toHaveCount(2);
  await expect(page.locator(".message text")).toHaveText("job 0");
  await getNode(page, "cpu").locator(".name").hover();
  await expect(page.getByRole("tooltip")).toContainText("in_service: {15: Job");
  await page.keyboard.press("ArrowRight");
  await expect(page.getByRole("tooltip")).toContainText("in_service: {}");
  await page.keyboard.press("ArrowLeft");
  await getNode(page, "cpu").locator(".name").click();
  await expect(page.locator("#inspector dd")).toHaveText(["busy", "10", "15"]);
});

test("shortcuts and the event log go forward and back", async ({ page, openViewer }) => {
  await openViewer(GPT);
  for (const [key, time] of [["ArrowRight", "10"], ["Shift+ArrowRight", "60"], ["ArrowLeft", "55"], ["r", "0"], ["End", "105"]]) {
    await page.keyboard.press(key);
    await expectTime(page, time);
  }
  await page.locator("#filter").fill("message cpu.output");
  await expect(page.locator("#events tr")).toHaveCount(10);
  await page.locator("#events tr", { hasText: "created: 30 " }).click();
  await expectTime(page, "35");
});

test("an unpaced run pauses, and survives a canceled replay and a page reload", async ({ page, openViewer, saveModel }) => {
  // A model with this many components has no snapshots, so it is replayed from its start.
  await openViewer(saveModel(`components.idle = { type = "stop", count = 100000 }\n${CLOCK}`));
  await getNode(page, "clock").locator(".name").click();
  await page.locator("#speed").fill("11");
  await expect(page.locator("#speed-label")).toHaveText("unpaced");
  await getButton(page, "Run").click();
  await expectTime(page, /^\d{5,}/);
  // The replay must last long enough to be canceled.
  await page.waitForTimeout(1500);
  await getButton(page, "Pause").click();
  await expect(getButton(page, "Run")).toBeVisible();
  const getDisplayedText = () => page.locator("header, #inspector, #events").allTextContents();
  const before = await getDisplayedText();

  await getButton(page, "Step back").click();
  await getButton(page, "Cancel").dispatchEvent("click");
  await expect.poll(getDisplayedText).toEqual(before);
  await page.reload();
  await expect.poll(getDisplayedText).toEqual(before);
});

test("a run breaks on a port", async ({ page, openViewer }) => {
  await openViewer(GPT);
  await page.locator(".pin text", { hasText: "solved" }).click({ modifiers: ["Shift"] });
  await expect(page.locator("#breakpoints")).toContainText("stats.solved");
  await page.keyboard.press("End");
  await expect(page.locator("#status")).toHaveText("Breakpoint at stats.solved");
  await expectTime(page, "15");
});

test("an isolated component takes typed input, which a step back keeps", async ({ page, openViewer, saveModel }) => {
  await openViewer(saveModel(`${CLOCK}\ncomponents.total.type = "sum"`));
  await getNode(page, "total").locator(".name").click();
  await getButton(page, "Alone").click();
  await page.locator("#port").selectOption("input");
  await submit(page, "#value", "many");
  await expect(page.locator("#toast")).toContainText("takes numbers");
  await page.locator("#elapsed").fill("2.5");
  await submit(page, "#value", "42");
  await expectTime(page, "2.5");
  await getButton(page, "Step back").click();
  await expectTime(page, "0");
  await goTo(page, "3");
  await expect(page.locator("#events tr.message .text").first()).toHaveText("42");
  await getButton(page, "Remove the injection").click();
  await expect(page.locator("#events")).not.toContainText("42");
  await getButton(page, "Back to model").click();
  await expect(getNode(page, "clock")).toBeVisible();
});

test("real time is set by the flag or the button, and is never early", async ({ page, openViewer, saveModel }) => {
  await openViewer(saveModel(`until = 10\n${CLOCK}`), "--real-time", "20");
  await expect(page.locator("#speed-label")).toHaveText("20 units/s");
  const start = performance.now();
  await getButton(page, "Run").click();
  await expect(page.locator("#status")).toHaveText("End of the run");
  expect(performance.now() - start).toBeGreaterThan(500);
  await expect(page.locator("#transitions")).toHaveText("10");
  for (const label of ["1.5 steps/s", "20 units/s"]) {
    await getButton(page, "Real time").click();
    await expect(page.locator("#speed-label")).toHaveText(label);
  }
});

test("the event list scrolls through all rows, and stays in position on a click", async ({ page, openViewer, saveModel }) => {
  await openViewer(saveModel(CLOCK));
  await submit(page, "#count", "1000");
  await expect(page.locator("#event-count")).toHaveText("2,000");
  await page.locator("#event-scroller").evaluate((scroller) => (scroller.scrollTop = scroller.scrollHeight));
  const row = page.locator("#events tr.first", { has: page.locator(".time", { hasText: /^2$/ }) });
  await expect(row).toBeInViewport();
  const bounds = await row.boundingBox();
  await row.click();
  await expectTime(page, "2");
  expect(await row.boundingBox()).toEqual(bounds);
});
