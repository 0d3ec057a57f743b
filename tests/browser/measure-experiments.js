// Opens 100 runs of ResNet-20 in the Experiments view, works its controls, and prints what that took.
// usage: node measure-experiments.js

import { readFileSync } from "node:fs";
import { choose, open, pick, repository, scratchFile, settled, start } from "./harness.js";

const study = JSON.parse(readFileSync(repository("www/experiments/resnet20-retraining.json"), "utf8"));
const files = Array.from({ length: 100 }, (_, seed) => {
  const run = { format: study.format, version: 1, kind: "train", ...study.runs[seed % study.runs.length], seed };
  return scratchFile(`${seed}.json`, JSON.stringify(run, null, 2));
});

const site = await start();
await site.visit("?view=experiments", async (page) => {
  await settled(page);
  await page.evaluate(() => {
    self.longTasks = [];
    const keep = (list) => self.longTasks.push(...list.getEntries().map((task) => task.duration));
    new PerformanceObserver(keep).observe({ type: "longtask" });
  });
  const steps = {
    "opening the files": () => open(page, "Open experiment files (JSON)", files),
    "another layer": () => choose(page, "Layer", "layer1.0.conv1"),
    "another moment": () => pick(page, "Variance at the", "End"),
  };
  for (const [name, step] of Object.entries(steps)) {
    const begun = performance.now();
    await step();
    const tasks = await page.evaluate(() => self.longTasks.splice(0));
    console.log(`${name}: ${Math.round(performance.now() - begun)} ms; tasks over 50 ms: [${tasks}]`);
  }
});
await site.stop();
