import { mkdirSync, readFileSync } from "node:fs";
import { getNode, getButton, expect, expectTime, submit, test } from "./fixtures.js";

const getForm = (page, name) => page.getByRole("form", { name, exact: true });
const getPin = (page, title) => page.locator(".pin", { has: page.locator("title", { hasText: new RegExp(`^${title}`) }) }).locator("circle");

/** Fills the fields of the form called `name`, and submits it. */
async function submitForm(page, name, fields) {
  for (const [key, text] of Object.entries(fields)) await getForm(page, name).getByLabel(key, { exact: true }).fill(text);
  await getForm(page, name).locator("button").first().click();
}

test("a model is built in a new file, run, grouped and undone", async ({ page, openViewer }, { outputDir }) => {
  mkdirSync(outputDir, { recursive: true });
  const path = `${outputDir}/new.toml`;
  const expectFile = (text) => expect.poll(() => readFileSync(path, "utf8")).toContain(text);
  await openViewer(path);
  await submitForm(page, "The model", { until: "100" });
  await expectFile("until = 100");
  await submit(page, "#palette-filter", "job_gen");
  await submitForm(page, "New job_generator", { name: "jobs", interval: "10" });
  await expect(getNode(page, "jobs")).toHaveClass(/selected/);
  await submit(page, "#palette-filter", "server");
  await submitForm(page, "New server", { service: "soon" });
  await expect(getForm(page, "New server").getByRole("alert")).toContainText("soon");
  await submitForm(page, "New server", { service: "2" });
  await submitForm(page, "server: server", { name: "cpu", service: "2 + 3" });
  await expect(getNode(page, "cpu")).toHaveClass(/selected/);

  await getPin(page, "output").first().dragTo(getPin(page, "input"));
  await expectFile('"jobs.output" = "cpu.input"');
  const { x, y } = await page.locator(".wire .run").evaluate((path) => DOMPoint.fromPoint(path.getPointAtLength(path.getTotalLength() / 2)).matrixTransform(path.getScreenCTM()).toJSON());
  await page.mouse.click(x, y);
  await submitForm(page, "Coupling", { delay: "1" });
  await expect(page.locator(".wire .delay")).toHaveText("+1");
  const text = readFileSync(path, "utf8");
  expect(text).toContain('cpu = { type = "server", service = "2 + 3" }');
  await page.keyboard.press("End");
  await expectTime(page, "100");
  await expect(page.locator("#results")).toContainText("utilization0.45");

  await getNode(page, "jobs").locator(".name").click();
  await getNode(page, "cpu").locator(".name").click({ modifiers: ["Shift"] });
  await getButton(page, "Group").click();
  await submitForm(page, "New coupled model", { name: "office" });
  await expect(getNode(page, "office")).toHaveClass(/selected/);
  await page.keyboard.press("Delete");
  await expect(page.locator("#empty-hint")).toBeVisible();
  await page.keyboard.press("Control+z");
  await page.keyboard.press("Control+z");
  await expect.poll(() => readFileSync(path, "utf8")).toBe(text);
});

test("a change in a text editor reaches the form, and no undo overwrites it", async ({ page, openViewer, saveModel }) => {
  const path = saveModel(`components.clock = { type = "pulse_generator", period = 1 } # fast\n`);
  await openViewer(path);
  await page.keyboard.press("e");
  await getNode(page, "clock").locator(".name").click();
  await submitForm(page, "clock: pulse_generator", { period: "2" });
  await expect(getButton(page, "Undo")).toBeEnabled();
  saveModel(readFileSync(path, "utf8").replace("2", "3"));
  await expect(page.getByLabel("period", { exact: true })).toHaveValue("3");
  await expect(getButton(page, "Undo")).toBeDisabled();
  await submitForm(page, "clock: pulse_generator", { size: "4" });
  await expect.poll(() => readFileSync(path, "utf8")).toBe(`components.clock = { type = "pulse_generator", period = 3, size = 4 } # fast\n`);
});
