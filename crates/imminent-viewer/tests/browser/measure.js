// Measures the viewer for docs/performance.md: IMMINENT=target/release/imminent node crates/imminent-viewer/tests/browser/measure.js

import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "@playwright/test";
import { EXAMPLES, startViewer } from "./fixtures.js";

const directory = mkdtempSync(`${tmpdir()}/imminent-`);
const saveModel = (name, text) => (writeFileSync(`${directory}/${name}.toml`, text), `${directory}/${name}.toml`);
const MILLION = saveModel("million", `
  components.source = { type = "pulse_generator", period = "1 + i / 500000", count = 500_000 }
  components.total = { type = "sum", count = 500_000 }
  couplings = { "source[i].output" = "total[i].input" }`);
const PLOTTED = saveModel("plotted", `
  components = { clock = { type = "pulse_generator", period = 1 }, total.type = "sum", chart.type = "plot" }
  couplings = { "clock.output" = "total.input", "total.output" = "chart.input" }`);
const OUTPUT = saveModel("output", `
  outputs = ["total"]
  components = { clock = { type = "pulse_generator", period = 1 }, total.type = "sum" }
  couplings = { "clock.output" = "total.input", "total.output" = "total" }`);
const MODELS = {
  "M/M/1": [`${EXAMPLES}mm1.toml`, "--until", "10000000"],
  "a plot of ten million points": [PLOTTED, "--until", "10000000"],
  "numeric outputs": [OUTPUT, "--until", "50000000"],
  "Life, 300 × 300": [`${EXAMPLES}cells/life.toml`, "--set", "size=300", "--set", "density=0.3", "--until", "100"],
  "a million components": [MILLION, "--until", "12"],
};

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium", args: ["--disable-gpu"] });
const page = await browser.newPage({ viewport: { width: 1360, height: 800 } });
const readStatField = (process, field) => Number(readFileSync(`/proc/${process}/stat`, "utf8").split(" ")[field - 1]);
const getCpuSeconds = (process, [user, system] = [14, 15]) => (readStatField(process, user) + readStatField(process, system)) / 100;
const waitForState = (state) => page.waitForFunction((it) => document.body.dataset.state === it, state, { timeout: 0, polling: 50 });
const sendCommand = (url, command) => fetch(`${url}api`, { method: "POST", body: JSON.stringify({ request: "command", command }) });

async function measureMilliseconds(work) {
  const start = performance.now();
  await work();
  return Math.round(performance.now() - start);
}

async function compareWithRun([file, ...flags]) {
  const before = getCpuSeconds("self", [16, 17]);
  execFileSync(process.env.IMMINENT, ["run", file, ...flags]);
  const run = getCpuSeconds("self", [16, 17]) - before;

  const { child, url } = await startViewer(file, ...flags);
  const firstFrame = await measureMilliseconds(() => page.goto(url).then(() => waitForState("paused")));
  await page.keyboard.press("End");
  await waitForState("ended");
  const view = getCpuSeconds(child.pid);

  const pauses = [];
  for (let iteration = 0; iteration < 15; iteration++) {
    if (iteration % 5 === 0) await sendCommand(url, { type: "restart", clearInjections: true });
    await sendCommand(url, { type: "goTo", time: "inf" });
    await sleep(60 + 7 * iteration);
    pauses.push(await measureMilliseconds(() => sendCommand(url, { type: "pause" })));
  }
  child.kill();
  pauses.sort((a, b) => a - b);
  return { "first frame, ms": firstFrame, "run, s": run.toFixed(2), "view ÷ run": (view / run).toFixed(2), "median pause, ms": pauses[7], "worst": pauses[14] };
}

async function measureMemory() {
  const { child, url } = await startViewer(PLOTTED);
  const [tools, rows] = [await page.context().newCDPSession(page), []];
  await page.goto(url).then(() => waitForState("paused"));
  await page.keyboard.press("End");
  for (const seconds of [10, 20, 30]) {
    await sleep(1000 * seconds);
    await tools.send("HeapProfiler.collectGarbage");
    rows.push({
      time: await page.locator("#time").textContent(),
      "server, kB": Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, "utf8"))[1]),
      "page, kB": Math.round((await tools.send("Runtime.getHeapUsage")).usedSize / 1000),
      nodes: (await tools.send("Memory.getDOMCounters")).nodes,
    });
  }
  child.kill();
  return rows;
}

const table = {};
for (const [name, args] of Object.entries(MODELS)) table[name] = await compareWithRun(args);
console.table(table);
console.table(await measureMemory());
await browser.close();
rmSync(directory, { recursive: true });
