// Playwright fixtures that start the `imminent` binary and open its page.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { test as base, expect } from "@playwright/test";

export { expect };
export const EXAMPLES = fileURLToPath(new URL("../../../../examples/", import.meta.url));
export const MODELS = fileURLToPath(new URL("../models/", import.meta.url));

/** Starts `imminent view` with `args`. If the first is an array, it is the command of a program with its own model. */
export async function startViewer(...args) {
  const [program, ...programArgs] = Array.isArray(args[0]) ? args.shift() : [process.env.IMMINENT];
  const child = spawn(program, [...programArgs, "view", "--no-open", ...args]);
  let errors = "";
  child.stderr.on("data", (text) => (errors += text));
  const failed = once(child, "close").then(() => Promise.reject(new Error(errors)));
  const [line] = await Promise.race([once(child.stdout, "data"), failed]);
  return { child, url: String(line).trim() };
}

export const test = base.extend({
  /** Writes a model file, and returns its path. */
  // eslint-disable-next-line no-empty-pattern
  saveModel: async ({}, use, { outputDir }) => {
    mkdirSync(outputDir, { recursive: true });
    await use((text, name = "model.toml") => {
      writeFileSync(`${outputDir}/${name}`, text);
      return `${outputDir}/${name}`;
    });
  },

  /** Opens a model. The test fails if the page throws, or sends a request to any other server. */
  openViewer: async ({ page }, use) => {
    const [servers, errors] = [[], []];
    page.on("pageerror", (error) => errors.push(error.message));
    page.on("console", (message) => message.text().includes("Content Security Policy") && errors.push(message.text()));
    page.on("request", (request) => servers.some(({ url }) => request.url().startsWith(url)) || errors.push(request.url()));
    await use(async (...args) => {
      servers.push(await startViewer(...args));
      await page.goto(servers.at(-1).url);
      await expect(page.locator("#canvas > svg")).toBeAttached();
    });
    servers.forEach(({ child }) => child.kill());
    expect(errors).toEqual([]);
  },
});

export const getNode = (page, path) => page.locator(`[data-path="${path}"]`);
export const getButton = (page, name) => page.getByRole("button", { name, exact: true });
export const expectTime = (page, time) => expect(page.locator("#time")).toHaveText(time);

export async function submit(page, id, text) {
  await page.locator(id).fill(text);
  await page.locator(id).press("Enter");
}

export async function goTo(page, time) {
  await submit(page, "#target-time", time);
  await expectTime(page, time);
  await expect(getButton(page, "Run")).toBeVisible();
}
