// The Experiments view, and a checkpoint in the page.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import {
  alert,
  assertMatches,
  bundled,
  choose,
  cli,
  csv,
  drop,
  open,
  percent,
  pick,
  press,
  radio,
  rows,
  scratch,
  scratchFile,
  settled,
  shown,
  start,
} from "./harness.js";

const site = await start();
after(() => site.stop());

const OPEN = "Open experiment files (JSON)";
const results = (page) => rows(page, "Results by model, bits and method");
const mean = (figures) => figures.reduce((total, figure) => total + figure) / figures.length;

test("the bundled runs show their own figures, and a link restores the view", () =>
  site.visit("?view=experiments", async (page) => {
    await settled(page);
    const runs = bundled("lenet").runs.filter(
      ({ quantization: it }) => it?.weight_bits === 2 && it.method === "octav" && it.estimator === "mph",
    );
    const final = runs.map((run) => run.epochs.at(-1).test_accuracy);
    const deviation = Math.sqrt((mean(final.map((figure) => (figure - mean(final)) ** 2)) * 3) / 2);
    const row = (await results(page)).find(([, bits, method]) => bits === "2 bits" && method === "OCTAV");
    assert.deepEqual(row.slice(3, 5), ["3", `${percent(mean(final))} ± ${(100 * deviation).toFixed(2)}`]);
    assert.match(await page.locator("h1").textContent(), /^Trained at 2 bits, OCTAV ends \d+\.\d\d points above/);
    assert.match(
      await page.locator(".lead").textContent(),
      /CIFAR-10 \(JPEG copy\): 50,000 images.*5 epochs.*Run on CPU/,
    );
    const last = (await csv(page, "test accuracy by epoch")).find((line) => line.startsWith("OCTAV,5.0,"));
    assert.ok(Math.abs(Number(last.split(",")[2]) - mean(final)) < 1e-12, last);

    await choose(page, "Experiment", "ResNet-8 from scratch");
    await pick(page, "Width in the charts", "4 bits");
    await choose(page, "Layer", "layer2.0.conv1");
    await pick(page, "Variance at the", "End");
    await pick(page, "The paper's table", "3");
    const text = await page.locator("main").innerText();
    await page.reload();
    await settled(page);
    assert.equal(await page.locator("main").innerText(), text);
    const run = bundled("resnet8").runs.find(({ quantization: it }) => it?.weight_bits === 4 && it.method === "octav");
    const clip = (await csv(page, "layer2.0.conv1 input clip over training")).find((line) =>
      line.startsWith("OCTAV,0.0,"),
    );
    assert.equal(
      Math.fround(run.probes[0].input_clips[run.layer_names.indexOf("layer2.0.conv1")]),
      Number(clip.split(",")[2]),
    );
    assert.deepEqual((await rows(page, "Published accuracies"))[3].slice(0, 4), [
      "MobileNet-V2",
      "69.32%",
      "66.94%",
      "0.66%",
    ]);

    await choose(page, "Experiment", "ResNet-20 retrained");
    assert.ok((await results(page)).some((row) => row[2] === "static OCTAV"));
  }));

test("a run's folder opens as an experiment, and as a model with its trained clips", () =>
  site.visit("?view=experiments&limit=300", async (page) => {
    const trained = cli("train --init lenet-fashion --bits 3 --epochs 1 --batch 32 --test-limit 300 --out run");
    await settled(page);
    await drop(page, [join(scratch, "run")]);
    await page.getByRole("heading", { name: /^lenet, retrained reaches/ }).waitFor();
    const accuracies = [trained.epochs[0].test_accuracy, trained.integer_accuracy].map(percent);
    assert.deepEqual((await results(page))[0].slice(1, 6), ["3 bits", "OCTAV", "1", ...accuracies]);

    await drop(page, [join(scratch, "run/checkpoint.safetensors")]);
    await page.getByText("this checkpoint was trained with 3-bit weights").waitFor();
    await settled(page);
    assert.ok(await radio(page, "Weight bits", "3").isChecked());
    assert.equal((await shown(page))[2], accuracies[1]);
    scratchFile("checkpoint.safetensors", readFileSync(join(scratch, "run/checkpoint.safetensors")));
    await assertMatches(page, "quantize checkpoint.safetensors --limit 300 --baseline max --histograms");

    const saved = cli("quantize --bits 4 --limit 100 --report saved.json");
    await drop(page, [join(scratch, "saved.json")]);
    await page.getByText("A saved run, read-only").waitFor();
    assert.deepEqual(await shown(page), [saved.float_accuracy, saved.accuracy].map(percent));
    await page.getByRole("link", { name: "Experiments" }).click();
    await settled(page);
    assert.deepEqual((await rows(page, "Quantized models"))[0].slice(0, 2), [
      "saved.json",
      percent(saved.float_accuracy),
    ]);
    assert.equal((await results(page)).length, 1);
  }));

test("unknown keys are ignored, names stay text, and a file that is refused does not cost the others", () =>
  site.visit("?view=experiments", async (page) => {
    const study = bundled("resnet8");
    const run = { format: study.format, version: 1, kind: "train", ...study.runs[0], later: { key: [1] } };
    run.model = { ...run.model, architecture: "<img src=x>" };
    await open(page, OPEN, [
      scratchFile("future.json", JSON.stringify({ ...run, version: 2 })),
      scratchFile("notepad.json", Buffer.from(`\ufeff${JSON.stringify(run)}`, "utf16le")),
      scratchFile("package.json", '{"name": "x"}'),
      scratchFile("cut.json", JSON.stringify(run).slice(0, 900)),
    ]);
    const message = await alert(page);
    assert.match(message, /future\.json: it has format version 2, which is newer.*Update Clipscope/);
    assert.match(message, /package\.json: this is not a Clipscope experiment/);
    assert.match(message, /cut\.json: this experiment is damaged/);
    assert.equal((await results(page))[0][0], "<img src=x>");
    assert.equal(await page.locator("main img").count(), 0);
    await press(page, "Close them");
    assert.equal((await results(page))[0][0], "lenet");
  }));

test("100 runs are all in the table, and the charts keep to the best settings", () =>
  site.visit("?view=experiments", async (page) => {
    const study = bundled("resnet8");
    const files = Array.from({ length: 100 }, (_, nth) => {
      const run = { format: study.format, version: 1, kind: "train", ...study.runs[2], seed: nth % 4 };
      return scratchFile(`many/${nth}.json`, JSON.stringify({ ...run, recipe: { ...run.recipe, lr: 1 + (nth >> 2) } }));
    });
    await open(page, OPEN, files);
    await open(page, OPEN, files.slice(0, 10));
    const table = await results(page);
    assert.deepEqual([table.length, table[24][2], table[0][3]], [25, "OCTAV, lr 25.0", "4"]);
    assert.match(await page.locator(".lead").textContent(), /the 12 most accurate of 25 settings/);
  }));

test("reported times say so, and the what-if chart follows its sliders and its link", () =>
  site.visit("?view=experiments&experiment=reported", async (page) => {
    await settled(page);
    assert.match(await page.locator(".lead").textContent(), /Reported by others: none of these times was measured/);
    const speedups = await rows(page, "Speedup by workers and batch");
    assert.deepEqual(speedups.find(([cell]) => cell === "2 × 32").slice(1, 4), ["782", "16.2 s", "1.46×"]);
    assert.equal(speedups.at(-1)[2], "out of memory");
    const times = await rows(page, "Time by workers and batch");
    assert.deepEqual(times.find(([cell]) => cell === "4 × 128").slice(1), ["445 ms", "14.76"]);

    const predicted = async () =>
      Number((await csv(page, "predicted speedup")).find((line) => line.startsWith("1024,predicted,")).split(",")[2]);
    let before = await predicted();
    for (const [slider, key] of [
      ["Gradient width", "Home"],
      ["Batch of each worker", "ArrowRight"],
      ["Link speed", "End"],
    ]) {
      await page.getByRole("slider", { name: slider }).press(key);
      const after = await predicted();
      assert.ok(after > before && after < 1024, `${slider}: ${before} to ${after}`);
      before = after;
    }
    await page.getByRole("slider", { name: "Latency of a hop" }).press("End");
    const slowed = await predicted();
    assert.ok(slowed < before / 2);
    await page.reload();
    await settled(page);
    assert.equal(await predicted(), slowed);
    await press(page, "Back to the fit");
    assert.doesNotMatch(page.url(), /if-/);
  }));

test("measured scaling names its devices, and draws the step that it recorded", () =>
  site.visit("?view=experiments&experiment=scaling", async (page) => {
    await settled(page);
    assert.match(await page.locator("h1").textContent(), /^2 CPU workers train \d\.\d\d times as fast as one/);
    assert.match(await page.locator(".lead").textContent(), /2 workers on CPU.*joined by threads.*2 cores/);
    assert.doesNotMatch(await page.locator(".panel").textContent(), /GPU/);

    const overTcp = bundled("scale-resnet18-tcp");
    await choose(page, "Timing in the charts", overTcp.name);
    const { buckets } = overTcp.rows.at(-1).measured.timeline;
    const drawn = (await csv(page, "timeline of a step")).filter((line) => line.startsWith("bucket"));
    assert.deepEqual(
      drawn.map((line) => line.split(",").slice(1).map(Number)),
      buckets.map(({ bytes, start, end }) => [bytes, start, end]),
    );

    const hostile = { ...overTcp, name: "<img src=x>", description: "<b>bold</b>" };
    await open(page, OPEN, [scratchFile("hostile.json", JSON.stringify(hostile))]);
    await settled(page);
    assert.match(await page.locator(".lead").textContent(), /<b>bold<\/b>/);
  }));
