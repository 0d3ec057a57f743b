// Zero points, equalization and compensated rounding in the page.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import {
  assertMatches,
  choose,
  cli,
  csv,
  dropAndWait,
  exported,
  percent,
  pick,
  press,
  radio,
  repository,
  rows,
  scratchFile,
  settled,
  start,
} from "./harness.js";

const site = await start({ webgpu: true });
after(() => site.stop());

const ALL_STEPS = "zero-points=on&equalize=on&rounding=compensated";

test("the Steps tab shows what each step wins, and one click switches them on", () =>
  site.visit("?view=steps&bits=2&limit=1000", async (page) => {
    await settled(page);
    const before = await exported(page);
    const shown = (await rows(page, "Step by step")).map((row) => row[1]);
    assert.deepEqual(shown.slice(0, 2), [before.baseline.accuracy, before.accuracy].map(percent));

    await press(page, "Switch all three on");
    assert.match(page.url(), new RegExp(ALL_STEPS));
    const { accuracy, sums_digest, inspection } = await exported(page);
    assert.equal(percent(accuracy), shown[4]);
    assert.equal(sums_digest, cli("quantize --target none --bits 2 --limit 1000").sums_digest);
    const drawn = await csv(page, `${inspection.layer} weights channel 0 being rounded`);
    assert.deepEqual(
      drawn.slice(1).map((line) => Number(line.split(",").at(-1))),
      inspection.compensation.map(({ code }) => code),
    );
  }));

test("a model of the user's takes every step, and shows nearest rounding's result first", () =>
  site.visit("?limit=200", async (page) => {
    await settled(page);
    // The preview may be gone before a locator would look again.
    await page.evaluate(() => {
      self.said = new Set();
      const note = () => self.said.add(document.querySelector("#steps")?.textContent);
      new MutationObserver(note).observe(document.body, { subtree: true, childList: true, characterData: true });
    });
    const model = readFileSync(repository("www/models/lenet-fashion.safetensors"));
    await dropAndWait(page, [scratchFile("mine.safetensors", model)]);
    await page.waitForURL(/model=mine/);
    await settled(page);
    assert.match(await page.evaluate(() => [...self.said].join()), /nearest rounding's scores/);
    assert.ok(await radio(page, "Rounding", "Compensated").isChecked());
    assert.equal((await exported(page)).settings.rounding, "compensated");
    assert.doesNotMatch(await page.locator("#steps").textContent(), /nearest/);
  }));

test("zero points and equalization give the command line's sums, on both devices", () =>
  site.visit("?zero-points=on&equalize=on&target=onnx&limit=200&calibration=100", async (page) => {
    await settled(page);
    const line = "quantize --bits 4 --rounding nearest --baseline max --limit 200 --calibration 100 --histograms";
    await assertMatches(page, line);
    await pick(page, "Device", "WebGPU");
    await pick(page, "Rounding", "Compensated");
    const { device, steps, agreement } = await exported(page);
    assert.deepEqual([device.kind, steps.rounding, agreement > 0.93], ["gpu", "compensated", true]);
  }));

test("each end of a range has a handle, and a drag keeps the other codes until they are redone", () =>
  site.visit(`?view=inspect&inspect-layer=conv1&limit=200&${ALL_STEPS}`, async (page) => {
    await settled(page);
    const before = await exported(page);
    const plot = page.getByRole("img", { name: /^conv1 input\. / });
    await plot.scrollIntoViewIfNeeded();
    const box = await plot.boundingBox();
    await page.mouse.click(box.x + 0.3 * box.width, box.y + 0.4 * box.height);
    await settled(page);
    const dragged = await exported(page);
    assert.ok(dragged.layers[0].input_low > before.layers[0].input_low + 0.2);
    assert.equal(dragged.layers[0].input_clip, before.layers[0].input_clip);
    assert.deepEqual(dragged.layers[2].weight_clips, before.layers[2].weight_clips);

    await page.getByRole("slider", { name: "Clip", exact: true }).press("ArrowLeft");
    await settled(page);
    await press(page, "Redo the rounding");
    const redone = await exported(page);
    assert.equal(redone.layers[0].input_low, dragged.layers[0].input_low);
    assert.ok(redone.layers[0].input_clip < before.layers[0].input_clip);
    assert.notDeepEqual(redone.layers[2].weight_clips, before.layers[2].weight_clips);
  }));

test("the Tensor lab shows the two-sided recursion of a tensor that has negative values", () =>
  site.visit("?view=lab&sample=silu", async (page) => {
    await settled(page);
    const { iterates } = (await assertMatches(page, "clip sample:silu --bits 4 --explain")).tensors[0].two_sided;
    assert.equal((await csv(page, "Two-sided OCTAV's recursion")).length, 1 + iterates.length);
    assert.match(await page.locator("#two-sided").textContent(), /makes 0\.[2-4]\d* times the error/);
    await choose(page, "Tensor", "After ReLU");
    assert.equal(await page.locator("#two-sided").count(), 0);
  }));
