// The shaders of activations are written at run time, so only running them shows that Chromium's compiler takes them.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { cli, dropAndWait, exported, pick, repository, scratchFile, start } from "./harness.js";

const site = await start({ webgpu: true });
after(() => site.stop());

const fixture = (name) => scratchFile(name, readFileSync(repository(`tests/fixtures/${name}`)));

test("a model with leaky activations and three outputs gives the command line's sums on WebGPU", () =>
  site.visit("?limit=100", async (page) => {
    await dropAndWait(page, [fixture("branching.onnx"), fixture("branching.npz")]);
    await pick(page, "Rounding", "Nearest");
    await pick(page, "Device", "WebGPU");
    const report = await exported(page);
    scratchFile("page.json", JSON.stringify(report));
    const native = cli("quantize branching.onnx --data branching.npz --clips page.json");
    assert.deepEqual([report.device.kind, report.float_accuracy, report.sums_digest], ["gpu", 1, native.sums_digest]);
    assert.match(await page.locator("#outputs").textContent(), /probabilities [\d.]+ dB, map [\d.]+ dB, box [\d.]+ dB/);
  }));
