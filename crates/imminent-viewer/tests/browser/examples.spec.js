import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { EXAMPLES, expect, submit, test } from "./fixtures.js";

const STEPS = 12;
const examples = readdirSync(EXAMPLES, { recursive: true }).filter((name) => name.endsWith(".toml") && !/parts\/|fmu\//.test(name));

/** Returns the transitions that `imminent run` traces up to time `until`. */
function traceTransitions(file, until) {
  const flags = ["--until", until, "--trace", "-", "--trace-format", "jsonl"];
  const lines = execFileSync(process.env.IMMINENT, ["run", file, ...flags], { stdio: "pipe", maxBuffer: 1 << 28 });
  const events = String(lines).trim().split("\n").map((line) => JSON.parse(line));
  return events.filter(({ event }) => ["internal", "external", "confluent"].includes(event));
}

/** Returns the pairs of overlapping diagram texts, and the message labels that overlap a node. */
function findOverlaps() {
  const getBounds = (selector) => [...document.querySelectorAll(selector)].map((it) => [it.parentNode.textContent, it.getBoundingClientRect()]);
  const intersects = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3;
  const findPairs = (some, others) => some.flatMap((a) => others.filter((b) => a !== b && intersects(a[1], b[1])).map((b) => [a[0], b[0]]));
  const texts = getBounds(".diagram text");
  return [...findPairs(texts, texts), ...findPairs(getBounds(".message rect"), getBounds(".node:not(.open) .body"))];
}

// Each test reuses its page for several examples, to save startup time.
for (const shard of [0, 1, 2, 3]) {
  test(`stepping matches the trace of a run, and the diagram has no overlaps (${shard + 1} of 4)`, async ({ page, openViewer }) => {
    test.slow();
    await page.emulateMedia({ reducedMotion: "reduce" });
    for (const name of examples.filter((_, index) => index % 4 === shard)) {
      await openViewer(EXAMPLES + name);
      await submit(page, "#count", String(STEPS));
      await page.waitForFunction(() => document.querySelector("#events tr") && document.body.dataset.state !== "running");
      expect.soft(await page.evaluate(findOverlaps), name).toEqual([]);

      const cells = await page.locator("#events tr").evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));
      const logged = cells.filter(([, , kind]) => kind && kind !== "message").reverse();
      const [time, step] = logged.at(-1);
      const transitions = traceTransitions(EXAMPLES + name, time).filter((it) => it.time < Number(time) || it.step <= Number(step));
      const expected = transitions.map((it) => [it.time, it.step, it.event, it.component, it.phase].join(" "));
      const actual = logged.map(([time, ...rest]) => [Number(time), ...rest].join(" "));
      // A step with very many transitions is logged only in part.
      const isComplete = cells.every(([, , kind]) => kind);
      expect(actual, name).toEqual(isComplete ? expected.slice(-actual.length) : expected.filter((row) => actual.includes(row)));
      await expect(page.locator("#transitions"), name).toHaveText(transitions.length.toLocaleString("en"));
    }
  });
}
