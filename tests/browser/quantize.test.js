// Each view of a model against the command line, in a browser without WebGPU.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import {
  accuracies,
  assertMatches,
  choose,
  cli,
  enter,
  percent,
  pick,
  press,
  rows,
  settled,
  shown,
  start,
} from "./harness.js";

const site = await start();
after(() => site.stop());

test("with no click, the page fills in three accuracies on all 10,000 images", () =>
  site.visit(
    "",
    async (page) => {
      await settled(page);
      const report = await assertMatches(page, "quantize --plain --bits 4 --baseline max --histograms");
      assert.deepEqual(await shown(page), accuracies(report));
      assert.equal(await page.locator("h1").textContent(), "At 4 bits, OCTAV beats max-scaling by 0.54 points.");
      assert.match(await page.locator("#device").textContent(), /WASM SIMD.*no WebGPU adapter/);
      assert.ok((await page.evaluate(() => [...self.counts])).some((count) => count > 0 && count < 10_000));

      const drawn = await page.getByRole("img", { name: "fc1 input" }).textContent();
      for (const run of [report, report.baseline]) assert.ok(drawn.includes(run.layers[2].input_clip.toPrecision(3)));
      assert.equal(await page.locator(".plot > div > svg").count(), 10);

      await pick(page, "Format", "int8");
      assert.deepEqual(await shown(page), accuracies(cli("quantize --plain --baseline max")));
      assert.match(await page.locator("h1").textContent(), /too close to call/);
    },
    {
      prepare: (page) =>
        page.addInitScript(() => {
          self.counts = new Set();
          const note = () =>
            self.counts.add(Number(document.querySelector(".samples")?.textContent.replace(/\D/g, "")));
          new MutationObserver(note).observe(document, { subtree: true, characterData: true, childList: true });
        }),
    },
  ));

test("every control reaches the model, and the page says when OCTAV loses", () =>
  site.visit("", async (page) => {
    await page.getByText("More settings").click();
    await choose(page, "Images to score", "The first 200");
    for (const [group, name] of [
      ["Weight bits", "3"],
      ["Activation bits", "5"],
      ["Edge bits", "6"],
      ["Weight clips", "Per tensor"],
      ["Grid", "Paper"],
      ["Signed activations", "Always"],
    ]) {
      await pick(page, group, name);
    }
    await choose(page, "Method", "Entropy");
    await choose(page, "Compared with", "Percentile 99");
    const flags = "--weight-bits 3 --activation-bits 5 --edge-bits 6 --granularity tensor --grid paper";
    await assertMatches(
      page,
      `quantize --plain ${flags} --activations signed --method entropy --baseline percentile:99 --limit 200 --histograms`,
    );

    await page.goto(`${site.address}?limit=500&layer=fc1:input-clip=0.2`);
    await settled(page);
    assert.match(await page.locator("h1").textContent(), /max-scaling beats OCTAV with your changes/);
  }));

test("WebGPU without an adapter leaves the page on the CPU, and says so", () =>
  site.visit("?device=gpu&limit=100", async (page) => {
    await settled(page);
    assert.match(await page.locator("#device").textContent(), /CPU \(WASM SIMD[^)]*\), because no WebGPU adapter/);
  }));

test("the ladder and the sweep over bits", () =>
  site.visit("?view=bits&limit=300&bits=3&baseline=sweep", async (page) => {
    await settled(page);
    const report = await assertMatches(
      page,
      "quantize --plain --bits 3 --baseline sweep --limit 300 --ladder --bits-sweep",
    );
    const ladder = (await rows(page, "The ladder")).slice(1);
    assert.deepEqual(
      ladder.map((row) => row.slice(1, 3)),
      report.ladder.map((rung) => [rung.baseline.accuracy, rung.accuracy].map(percent)),
    );
    assert.ok(ladder[0][3].includes(Math.abs(100 * report.ladder[0].gain.high).toFixed(2)));
    assert.deepEqual(
      (await rows(page, "Accuracy against bits")).slice(0, 6).flatMap((row) => row.slice(1)),
      report.bits_sweep.map((point) => percent(point.accuracy)),
    );
  }));

test("sensitivity, settings for one layer, and fitting a size", () =>
  site.visit("?view=blame&limit=500&bits=3", async (page) => {
    await settled(page);
    await choose(page, "Method of conv2", "Sweep");
    await choose(page, "Activation bits of fc1", "5");
    await choose(page, "Weight bits of fc2", "2");
    await choose(page, "Method of fc3", "Leave in float");
    await enter(page, "Budget in kB", "21");
    const layers =
      "--layer conv2:method=sweep --layer fc1:activation-bits=5 --layer fc2:weight-bits=2 --layer fc3:float";
    const report = await assertMatches(
      page,
      `quantize --plain --bits 3 --baseline max --limit 500 ${layers} --snr --sensitivity --fit-size 21kB`,
    );
    assert.deepEqual(
      (await rows(page, "Settings for each layer")).map((row) => row.slice(2, 4)),
      report.sensitivity.map((layer) => [layer.only.accuracy, layer.spared.accuracy].map(percent)),
    );
    const fitted = percent(report.fit_size.fitted.accuracy);
    assert.equal((await rows(page, "Fitted and uniform widths"))[1][4], fitted);
    await press(page, "Use these widths");
    assert.equal((await shown(page))[2], fitted);

    await enter(page, "Budget in kB", "1");
    assert.match(await page.locator("#fit").textContent(), /^Nothing fits/);
    await press(page, "Reset all layers");
    assert.doesNotMatch(page.url(), /layer=/);
  }));

test("dragging a clip moves the error at once, and the accuracy on release", () =>
  site.visit("?view=inspect&limit=1000&inspect-layer=conv2", async (page) => {
    await settled(page);
    const flags = "quantize --plain --bits 4 --baseline max --limit 1000";
    await assertMatches(page, `${flags} --inspect conv2:input`);
    const read = () => Promise.all(["#error", "#accuracy"].map((id) => page.locator(id).textContent()));
    const [before, link] = [await read(), page.url()];

    const plot = page.getByRole("img", { name: "conv2 input error against clip" });
    await plot.hover();
    const box = await plot.boundingBox();
    await page.mouse.down();
    await page.mouse.move(box.x + 0.2 * box.width, box.y + box.height / 2, { steps: 5 });
    await settled(page);
    const during = await read();
    assert.ok(Number(during[0]) > 10 * Number(before[0]));
    assert.deepEqual([during[1], page.url()], [before[1], link]);

    await page.mouse.up();
    await settled(page);
    const layer = new URL(page.url()).searchParams.get("layer");
    const report = await assertMatches(page, `${flags} --inspect conv2:input --layer ${layer}`);
    assert.deepEqual(await read(), [report.layers[1].input_mse.toPrecision(3), percent(report.accuracy)]);
    assert.equal((await read())[0], during[0]);
    assert.notEqual((await read())[1], before[1]);
    await press(page, "Reset the clip");
    assert.deepEqual(await read(), before);

    await pick(page, "Tensor", "Weights");
    await choose(page, "Channel", "3");
    await page.getByRole("slider", { name: "Clip" }).press("PageDown");
    await settled(page);
    const channel = new URL(page.url()).searchParams.get("layer");
    assert.match(channel, /^conv2:weight-clip\.3=/);
    await assertMatches(page, `${flags} --inspect conv2:3 --layer ${channel}`);

    const linear = await page.getByRole("img", { name: "conv2 output after ReLU" }).innerHTML();
    await pick(page, "Counts", "Log");
    assert.notEqual(await page.getByRole("img", { name: "conv2 output after ReLU" }).innerHTML(), linear);
  }));

test("changed answers, the confusion matrix and one image's arithmetic", () =>
  site.visit("?view=images&limit=2000&bits=3", async (page) => {
    await settled(page);
    await page.getByRole("radio", { name: /^Now right/ }).check();
    await press(page, "Next");
    const tile = page.locator(".gallery button").first();
    await tile.click();
    await settled(page);
    const image = new URL(page.url()).searchParams.get("image");
    const report = await assertMatches(
      page,
      `quantize --plain --bits 3 --baseline max --limit 2000 --answers --trace ${image}`,
    );

    const answer = report.answers.changed.filter(({ change }) => change === "fixed")[12];
    const words = ({ class: index, confidence }) =>
      `${report.data.class_names[index]} ${(100 * confidence).toFixed(0)}%`;
    assert.equal(answer.image, Number(image));
    assert.ok((await tile.textContent()).endsWith(`float: ${words(answer.float)}integer: ${words(answer.quantized)}`));
    await page.waitForFunction(() => [...document.querySelectorAll("canvas")].every((canvas) => canvas.width === 28));

    for (const [nth, { products, bias, sum, rescale }] of report.trace.layers.entries()) {
      const terms = await page.locator(".trace li").nth(nth).locator("dd").allTextContents();
      const numbers = terms.map((text) => Number(text.replaceAll(",", "").replace("−", "-")));
      assert.deepEqual(numbers.slice(0, 3), [products, bias, sum]);
      if (!rescale) continue;
      const shift = [...terms[5].slice(1)].map((digit) => "⁰¹²³⁴⁵⁶⁷⁸⁹".indexOf(digit)).join("");
      const exact = (sum * numbers[4]) / 2 ** Number(shift);
      assert.ok(Math.abs(parseFloat(terms[6]) - exact) < 0.01, `${terms[6]} for ${exact}`);
      assert.deepEqual([numbers[4], numbers[7], numbers[8]], [rescale.multiplier, Math.round(exact), rescale.code]);
    }
    const squares = await page.getByRole("img", { name: "Confusion matrix" }).locator("svg svg text").allTextContents();
    assert.deepEqual(squares.map(Number), report.answers.confusion.map(({ count }) => count).filter(Boolean));

    await enter(page, "Channel of fc3", "4");
    await assertMatches(
      page,
      `quantize --plain --bits 3 --baseline max --limit 2000 --answers --trace ${image} --trace-output fc3:4`,
    );
  }));
