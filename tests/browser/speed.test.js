// The benchmark panel. These check what it did, and never how long that took.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { cli, download, drop, pick, press, rows, scratchFile, settled, start } from "./harness.js";

const site = await start({ webgpu: true });
after(() => site.stop());

const saved = async (page) => download(page, page.getByRole("button", { name: "Save the result" }));
const laps = (report) => report.benchmark.laps.map(({ work, items, clip }) => [work, items, clip]);

test("on the CPU it does the command line's work, and its file opens again", () =>
  site.visit("?view=speed&limit=20", async (page) => {
    await settled(page);
    assert.deepEqual(await rows(page, "Benchmark"), []);
    await press(page, "Run the benchmark");
    const [text, shown] = [await saved(page), await rows(page, "Benchmark")];
    assert.deepEqual(laps(JSON.parse(text)), laps(cli("quantize --plain --bits 4 --limit 20 --benchmark")));
    assert.match(JSON.parse(text).benchmark.browser, /Chrome/);
    assert.deepEqual(
      shown.map((row) => row[1]),
      ["16,777,216 values", "16,777,216 values", "20 images", "20 images"],
    );

    await download(page, page.getByRole("button", { name: "Download ONNX" }));
    await settled(page);
    assert.equal(await saved(page), text, "a download keeps the times that were measured");

    await pick(page, "Format", "int8");
    assert.deepEqual(await rows(page, "Benchmark"), [], "times of other settings are not kept");
    await drop(page, [scratchFile("benchmark.json", text)]);
    await page.getByRole("heading", { name: "Benchmark", exact: true }).waitFor();
    await settled(page);
    assert.deepEqual(await rows(page, "Benchmark"), shown);
  }));

test("on WebGPU it adds the ten passes and the shaders' own time, and warns of a software adapter", () =>
  site.visit("?view=speed&limit=20&device=gpu&calibration=20", async (page) => {
    await settled(page);
    await press(page, "Run the benchmark");
    const { device, benchmark } = JSON.parse(await saved(page));
    const [max, octav, recursion] = benchmark.laps;
    assert.deepEqual([device.kind, recursion.work], ["gpu", "recursion"]);
    assert.ok(Math.abs(octav.clip / recursion.clip - 1) < 1e-4 && octav.clip < max.clip);
    const hasTimestamps = await page.evaluate(async () =>
      (await navigator.gpu.requestAdapter()).features.has("timestamp-query"),
    );
    assert.ok(benchmark.laps.every((lap) => "shader_seconds" in lap === hasTimestamps));
    assert.match(await page.locator(".speed").textContent(), /says nothing about a GPU's/);
  }));
