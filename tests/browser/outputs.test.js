// Models that are no classifiers, in the page.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { choose, cli, dropAndWait, exported, repository, rows, settled, start, visitTab } from "./harness.js";

const site = await start();
after(() => site.stop());

/** Opens a model of `save_any.py`, and returns the command line's report and whether the float library was fetched. */
async function opened(page, name) {
  const [model, data] = ["onnx", "npz"].map((ending) => repository(`tests/fixtures/${name}.${ending}`));
  let hasLibrary = false;
  page.context().on("request", (request) => {
    hasLibrary ||= request.url().endsWith("float_bg.wasm");
  });
  await settled(page);
  await dropAndWait(page, [model, data]);
  await page.waitForURL(new RegExp(`model=${name}`));
  await visitTab(page, "Outputs");
  return { expected: cli(`quantize ${model} --data ${data} --close-up`), hasLibrary };
}

test("an image model shows its worst sample as pictures, and needs no float library", () =>
  site.visit("?limit=100", async (page) => {
    const { expected, hasLibrary } = await opened(page, "upscaler");
    const found = await exported(page);
    assert.deepEqual([found.sums_digest, found.agreement, hasLibrary], [expected.sums_digest, null, false]);
    assert.match(await page.locator("h1").textContent(), /dB|too close/);
    assert.equal((await rows(page, "Each output against float"))[0][3], `${found.outputs[0].psnr_db.toFixed(1)} dB`);
    assert.equal(await page.getByRole("img", { name: "Difference" }).getAttribute("width"), "16");

    const second = expected.close_up.worst[1].sample;
    await page.getByRole("button", { name: new RegExp(`Sample ${second}\\b`) }).click();
    await choose(page, "Channel", "2");
    const { close_up } = await exported(page);
    assert.deepEqual([close_up.sample, close_up.channel], [second, 2]);
    assert.match(page.url(), new RegExp(`close-up=${second}&close-up-channel=2`));
  }));

test("a model of several inputs runs its float parts, and every tab answers in decibels", () =>
  site.visit("?limit=100", async (page) => {
    const { expected, hasLibrary } = await opened(page, "listener");
    const found = await exported(page);
    assert.ok(hasLibrary);
    assert.deepEqual(found.coverage, expected.coverage);
    for (const [nth, { snr_db }] of expected.outputs.entries())
      assert.ok(Math.abs(found.outputs[nth].snr_db - snr_db) < 0.5);
    assert.match((await rows(page, "What stayed in float")).join(), /GRU has no integer form/);
    for (const tab of ["Clips", "Inspect", "Steps", "Bits", "Blame"]) {
      await visitTab(page, tab);
      assert.doesNotMatch(await page.locator(".panel").innerText(), /NaN|\d{4}\.\d\d%|points against/);
    }
  }));
