// Records a Chromium trace of every view at full size, then 400 changes, and prints what they cost.
// Usage: node measure.js [TRACE.json]. The trace opens in the Performance panel of Chromium's DevTools.

import { choose, pick, settled, start } from "./harness.js";
import { exposeMemory, makeChanges, memory } from "./memory.js";

const site = await start();

async function tour(page) {
  await settled(page);
  for (const name of ["Inspect", "Bits", "Blame", "Images", "Clips"]) {
    await page.getByRole("link", { name }).click();
    await settled(page);
    await pick(page, "Weight bits", name === "Inspect" || name === "Blame" ? "3" : "5");
    if (name === "Inspect") {
      await page.locator(".draggable").first().hover();
      await page.mouse.down();
      await page.mouse.move(400, 600, { steps: 40 });
      await page.mouse.up();
      await settled(page);
    }
  }
  await page.getByRole("link", { name: "Tensor lab" }).click();
  await choose(page, "Tensor", "Far outliers");
}

function reportTasks({ traceEvents }) {
  const threads = traceEvents.filter(({ name, args }) => name === "thread_name" && args.name === "CrRendererMain");
  const onMain = ({ pid, tid }) => threads.some((thread) => thread.pid === pid && thread.tid === tid);
  const tasks = traceEvents.filter((event) => event.name === "RunTask" && event.dur && onMain(event));
  const longest = tasks.map(({ dur }) => dur / 1000).sort((a, b) => b - a);
  console.log(
    `${tasks.length} main-thread tasks; the longest took ${longest.slice(0, 5).map(Math.round).join(", ")} ms`,
  );
}

await site.visit(
  "",
  async (page) => {
    await tour(page);
    reportTasks(JSON.parse(await site.browser.stopTracing()));
  },
  {
    prepare: (page) =>
      site.browser.startTracing(page, {
        path: process.argv[2],
        categories: ["devtools.timeline", "disabled-by-default-devtools.timeline"],
      }),
  },
);

await site.visit(
  "",
  async (page) => {
    await settled(page);
    const samples = { "at the start": await memory(page) };
    for (let done = 0; done < 400; done += 100) {
      await makeChanges(page, done, 100, () => page.waitForTimeout(400));
      await settled(page);
      samples[`after ${done + 100} changes`] = await memory(page);
    }
    console.table(samples);
  },
  { prepare: exposeMemory },
);

await site.stop();
