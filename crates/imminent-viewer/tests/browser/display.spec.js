import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { EXAMPLES, MODELS, getNode, getButton, expect, expectTime, goTo, submit, test } from "./fixtures.js";

const CLOCK = `components.clock = { type = "pulse_generator", period = 1 }`;

test("the diagram supports pan, zoom, collapse and search", async ({ page, openViewer }) => {
  await openViewer(`${EXAMPLES}gpt_framed.toml`);
  const getBounds = () => getNode(page, "cpu").boundingBox();
  const fitted = await getBounds();
  await page.mouse.move(400, 100);
  await page.mouse.down();
  await page.mouse.move(350, 130, { steps: 3 });
  await page.mouse.up();
  expect((await getBounds()).x).toBeCloseTo(fitted.x - 50, 0);
  await page.mouse.wheel(0, -200);
  await expect.poll(async () => (await getBounds()).width).toBeGreaterThan(1.2 * fitted.width);
  await getButton(page, "Fit").click();
  expect(await getBounds()).toEqual(fitted);

  await getNode(page, "frame").locator("[data-action=toggleNode]").click();
  await expect(page.locator(".node .name")).toHaveText(["frame", "cpu"]);
  await submit(page, "#search", "transducer");
  await expect(getNode(page, "frame.stats")).toHaveClass(/selected/);
});

test("a million components are one node, and search finds any of them", async ({ page, openViewer, saveModel }) => {
  await openViewer(saveModel(`components.clock = { type = "pulse_generator", period = "1 + i", count = 1_000_000 }`));
  await expect(page.locator(".node .name")).toHaveText("clock×1000000");
  await submit(page, "#search", "clock[987653]");
  await expect(page.locator("#inspector dd").last()).toHaveText("987654");
});

test("a click plots a port with its history, which can be read, zoomed, panned and saved", async ({ page, openViewer, saveModel }) => {
  await openViewer(saveModel(`${CLOCK}\ncomponents.total.type = "sum"\ncouplings = { "clock.output" = "total.input" }`));
  await goTo(page, "5");
  await page.locator(".pin text", { hasText: "output" }).last().click();
  await expect(page.locator("#charts .title")).toHaveText("total.output");
  await expect(page.locator("#charts .dots")).toHaveAttribute("d", /^(M[^M]+){6}$/);

  await getButton(page, "Enlarge").click();
  const [large, chart] = [page.locator("#large-view"), page.locator("#large-view .chart")];
  await chart.hover();
  await expect(page.getByRole("tooltip")).toContainText("2 since time 2");
  await page.mouse.wheel(0, -200);
  const saveCsv = async () => {
    const [download] = await Promise.all([page.waitForEvent("download"), getButton(large, "CSV").click()]);
    return readFileSync(await download.path(), "utf8").replaceAll("total.output,", "").split("\n").slice(1, -1);
  };
  await expect(getButton(large, "Reset zoom")).toBeVisible();
  expect(await saveCsv()).toEqual(["1,1", "2,2", "3,3"]);
  await chart.dragTo(chart, { sourcePosition: { x: 900, y: 300 }, targetPosition: { x: 300, y: 300 } });
  expect(await saveCsv()).toEqual(["3,3", "4,4", "5,5"]);
  await large.getByLabel("Kind of plot").selectOption("time");
  await expect(chart).toContainText("fraction of time");
  await page.keyboard.press("Escape");
  await getButton(page, "Remove the plot").click();
  await expect(page.locator("#charts figure")).toHaveCount(0);
});

test("a grid has its scenario's colors, and a cell's state on hover", async ({ page, openViewer }) => {
  await openViewer(`${EXAMPLES}cells/life.toml`, "--set", "size=10");
  const grid = page.locator("#charts image").first();
  const darkCells = await grid.evaluate(async (element) => {
    const image = Object.assign(new Image(), { src: element.href.baseVal });
    await image.decode();
    const context = new OffscreenCanvas(10, 10).getContext("2d");
    context.drawImage(image, 0, 0);
    return [...Array(100).keys()].filter((cell) => context.getImageData(cell % 10, Math.floor(cell / 10), 1, 1).data[0] === 20);
  });
  expect(darkCells).toEqual([45, 46, 54, 55, 65]);
  const { x, y, width, height } = await grid.boundingBox();
  await page.mouse.move(x + 0.65 * width, y + 0.45 * height);
  await expect(page.getByRole("tooltip")).toContainText("life.(1,-1)alive: 1");
  await page.mouse.click(x + 0.65 * width, y + 0.45 * height);
  await expect(page.locator("#inspector h2")).toHaveText("life.(1,-1)");
});

test("saving the file reloads it, and an error is shown until it is fixed", async ({ page, openViewer, saveModel }) => {
  await openViewer(saveModel(CLOCK));
  await goTo(page, "3");
  saveModel(CLOCK.replace("period", "perod"));
  await expect(page.locator("#error")).toContainText("model.toml:1");
  await expectTime(page, "3");
  saveModel(CLOCK.replace("clock", "metronome"));
  await expect(getNode(page, "metronome")).toBeVisible();
  await expect(page.locator("#error")).toBeHidden();
});

test("a model that fails shows its error and its last state", async ({ page, openViewer, saveModel }) => {
  await openViewer(saveModel(`${CLOCK}\ncomponents.plan = { type = "schedule", events = [[2.5, -1]] }\ncouplings = { "plan.output" = "clock.period" }`));
  await page.keyboard.press("End");
  await expect(page.locator("#error")).toContainText(/clock.*2\.5|2\.5.*clock/);
  await expect(page.locator("#status")).toHaveText("Failed");
  await expect(page.locator("#inspector h2")).toHaveText("clock");
  await expect(page.locator("#inspector pre")).toContainText("period");
});

test("titles and messages are escaped in the viewer and in a report", async ({ page, openViewer, saveModel }) => {
  const markup = "<b>&amp;</b>";
  const model = saveModel(`
    outputs = ["said"]
    components.talk = { type = "schedule", events = [[1, "${markup}"]] }
    components.chart = { type = "plot", title = "${markup}" }
    couplings = { "talk.output" = "said" }`);
  await openViewer(model);
  await goTo(page, "1");
  await getNode(page, "talk").locator(".name").click();
  for (const selector of ["#charts .title", ".message text", "#events"]) await expect(page.locator(selector)).toContainText(markup);
  await expect(page.locator("b")).toHaveCount(0);

  await page.goto("about:blank");
  await page.setContent(String(execFileSync(process.env.IMMINENT, ["report", model, "-o", "-"])));
  await expect(page.locator(".chart .title")).toHaveText(markup);
  await expect(page.locator("b")).toHaveCount(0);
});

test("a box that is expanded or collapsed stays in view and legible", async ({ page, openViewer }) => {
  await page.setViewportSize({ width: 1280, height: 720 });
  await openViewer(`${MODELS}factory.toml`);
  const toggle = async (path) => {
    const [node, wasOpen] = [getNode(page, path), await getNode(page, path).evaluate((it) => it.classList.contains("open"))];
    await node.locator("[data-action=toggleNode]").dispatchEvent("click");
    await expect(node).toHaveClass(wasOpen ? /closed/ : /open/);
    await expect(node.locator(".name")).toBeInViewport({ ratio: 1 });
    expect(await node.evaluate((it) => it.getScreenCTM().a)).toBeGreaterThan(0.84);
  };
  await toggle("plant[0]");
  await submit(page, "#search", "plant[1].paint.rep");
  await expect(getNode(page, "plant[1].paint.repair")).toBeInViewport();
  await toggle("plant[1]");
});

test("a report keeps a wide diagram legible on screen and on paper, and counts omitted plots", async ({ page, saveModel }) => {
  const names = [...Array(26).keys()];
  const model = saveModel(names.map((it) => `components.s${it}.type = "sum"\ncomponents.p${it}.type = "plot"\ncouplings.s${it}.output = ["p${it}.input"${it < 25 ? `, "s${it + 1}.input"` : ""}]`).join("\n"));
  await page.setContent(String(execFileSync(process.env.IMMINENT, ["report", model, "-o", "-"], { stdio: "pipe" })));
  await expect(page.getByText("2 more plots are left out.")).toBeVisible();
  const getScale = (selector) => page.locator(selector).first().evaluate((it) => it.getScreenCTM().a);
  expect(await getScale(".wide > svg")).toBe(1);
  await page.setViewportSize({ width: 720, height: 1000 });
  await page.emulateMedia({ media: "print", colorScheme: "dark" });
  await expect(page.locator(".wide")).toBeHidden();
  expect(await getScale(".strip > svg")).toBeGreaterThan(0.7);
  await expect(page.locator("h1")).toHaveCSS("color", "rgb(24, 33, 48)");
});
