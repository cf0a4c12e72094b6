// `run --view`, which needs mosquitto for its nodes.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { getNode, getButton, expect, test } from "./fixtures.js";

const MODEL = `
  inputs = ["end"]
  components.clock = { type = "pulse_generator", period = 0.1 }
  components.total.type = "sum"
  components.chart = { type = "plot", title = "Total" }
  components.halt.type = "stop"
  couplings = { "clock.output" = { to = "total.input", delay = 0.05 }, "total.output" = "chart.input", end = "halt.input" }`;

test("a run on nodes shows its states and plots until it ends", async ({ page, saveModel }) => {
  const child = spawn(process.env.IMMINENT, ["run", saveModel(MODEL), "--place", "a=clock,halt", "--place", "b=total,chart", "--stdin", "--view", "--no-open"]);
  try {
    const [note] = await once(createInterface(child.stderr), "line");
    await page.goto(/http\S+/.exec(note)[0]);
    await expect(page.locator("#status")).toHaveText("Live, on a, b");
    await expect(getButton(page, "Step")).toBeHidden();
    await getNode(page, "total").locator(".name").click();
    await expect(page.locator("#inspector dd").last()).toHaveText("b");
    await page.locator(".pin text", { hasText: "output" }).first().click();
    await expect(page.locator("#charts .title")).toHaveText(["Total", /^clock.output, from time/]);
    for (const text of ["clock.output", "total.output"]) await expect(page.locator("#events")).toContainText(text);
    const line = page.locator("#charts .line").first();
    await expect(line).not.toHaveAttribute("d", await line.getAttribute("d"));

    const closed = once(child, "close");
    child.stdin.end("end 1\n");
    expect(await closed).toEqual([0, null]);
    await expect(page.locator("#status")).toHaveText("The run has ended");
  } finally {
    child.kill();
  }
});
