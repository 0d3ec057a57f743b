// The user's own files, good and bad, and the files that the page saves.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import {
  accuracies,
  alert,
  choose,
  cli,
  download,
  open,
  pick,
  press,
  repository,
  scratchFile,
  settled,
  shown,
  start,
} from "./harness.js";

const site = await start();
after(() => site.stop());

const model = readFileSync(repository("www/models/lenet-fashion.safetensors"));

function endingIn(value) {
  const copy = Buffer.from(model);
  copy.writeFloatLE(value, copy.length - 4);
  return copy;
}

test("a bad file gets a message, and the last result stays", () =>
  site.visit("?limit=300", async (page) => {
    await settled(page);
    const before = await shown(page);
    for (const [label, name, bytes, message] of [
      ["Open a model", "nan.safetensors", endingIn(NaN), /nan.safetensors: tensor "fc3.weight" holds NaN/],
      ["Open a model", "inf.safetensors", endingIn(Infinity), /inf.safetensors: .* holds inf/],
      ["Open a model", "huge.safetensors", endingIn(3e38), /huge.safetensors: .* overflows/],
      ["Open a model", "cut.safetensors", model.subarray(0, 5000), /cut.safetensors: the file is cut off/],
      ["Open data", "test_batch.bin", "", /test_batch.bin: the data set is empty/],
      ["Open data", "test_batch.bin", Buffer.alloc(4000), /test_batch.bin: the file is cut off/],
      ["Open data", "notes.txt", "hello", /notes.txt: there is no data set here/],
      ["Open data", "test_batch.bin", Buffer.alloc(3073 * 10), /lenet-fashion does not fit test_batch.bin/],
    ]) {
      await open(page, label, scratchFile(name, bytes));
      assert.match(await alert(page), message);
      assert.deepEqual(await shown(page), before);
    }
    await pick(page, "Format", "int2");
    assert.deepEqual(await shown(page), accuracies(cli("quantize --plain --bits 2 --baseline max --limit 300")));
  }));

test("a model that does not fit waits for data that does", () =>
  site.visit("?limit=300", async (page) => {
    await settled(page);
    await choose(page, "Model", "lenet-cifar10");
    assert.match(await alert(page), /lenet-cifar10 does not fit fashion-mnist/);
    assert.equal(await page.getByLabel("Model", { exact: true }).locator(":checked").textContent(), "lenet-fashion");

    const noise = Buffer.alloc(3073 * 100).map((_, at) => (at % 3073 ? (at * at) % 251 : at % 10));
    await open(page, "Open data", scratchFile("test_batch.bin", noise));
    assert.equal(await alert(page), "");
    assert.deepEqual(
      await shown(page),
      accuracies(cli("quantize --plain lenet-cifar10 --data . --bits 4 --baseline max")),
    );

    const own = await shown(page);
    await page.goBack();
    await settled(page);
    assert.deepEqual(await shown(page), accuracies(cli("quantize --plain --bits 4 --baseline max --limit 300")));
    await page.goForward();
    await page.reload();
    await settled(page);
    assert.deepEqual([await alert(page), await shown(page)], ["", own]);

    const link = page.url();
    await press(page, "Forget them");
    await page.goto(link);
    await settled(page);
    assert.match(await alert(page), /These settings are for test_batch.bin/);
    assert.equal(await page.locator("h1").textContent(), "Waiting for your files.");
    await open(page, "Open data", scratchFile("test_batch.bin", noise));
    assert.deepEqual(await shown(page), own);
  }));

test("a dropped model's names stay text in the page, in SVG and in CSV", () =>
  site.visit("?view=blame&limit=100", async (page) => {
    await settled(page);
    const name = "=1<img src=x>";
    const length = Number(model.readBigUInt64LE());
    const header = Buffer.from(model.toString("utf8", 8, 8 + length).replaceAll("conv1", name));
    const renamed = Buffer.concat([Buffer.alloc(8), header, model.subarray(8 + length)]);
    renamed.writeBigUInt64LE(BigInt(header.length));
    await page.evaluate((base64) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([Uint8Array.from(atob(base64), (c) => c.charCodeAt(0))], "<b>.safetensors"));
      document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }, renamed.toString("base64"));
    await page.getByRole("rowheader", { name }).waitFor();
    await settled(page);
    assert.equal(await page.locator("main :is(img, b)").count(), 0);
    const save = (kind) =>
      download(page, page.getByRole("button", { name: `Save as ${kind}: Only this layer quantized` }));
    assert.match(await save("SVG"), />=1&lt;img src=x&gt;</);
    assert.match(await save("CSV"), /\n'=1<img src=x>,0\.\d+,100,/);
  }));

test("every chart saves as an SVG that stands alone and a CSV of even rows", async () => {
  for (const view of ["clips", "inspect", "steps", "bits", "blame", "images", "lab"]) {
    await site.visit(`?view=${view}&limit=100`, async (page) => {
      await settled(page);
      const figures = await page.locator("figure").all();
      assert.ok(figures.length > 0);
      for (const figure of figures) {
        const svg = await download(page, figure.getByRole("button", { name: "Save as SVG" }));
        assert.doesNotMatch(svg, /var\(|NaN|grey/);
        await page.evaluate(
          (svg) => Object.assign(new Image(), { src: `data:image/svg+xml,${encodeURIComponent(svg)}` }).decode(),
          svg,
        );
        const lines = (await download(page, figure.getByRole("button", { name: "Save as CSV" }))).trim().split("\n");
        assert.ok(lines.length > 2 && new Set(lines.map((line) => line.split(",").length)).size === 1, lines[0]);
        // Chromium drops downloads that come faster than ten a second.
        await page.waitForTimeout(250);
      }
    });
  }
});

test("a chart's CSV holds the command line's numbers", () =>
  site.visit("?view=bits&limit=100", async (page) => {
    await settled(page);
    const csv = await download(page, page.getByRole("button", { name: "Save as CSV: Accuracy against bits" }));
    const [columns, ...lines] = csv
      .trim()
      .split("\n")
      .map((line) => line.split(","));
    assert.deepEqual(
      lines.map((line) => [line[0], Number(line[1]), Number(line[columns.indexOf("accuracy")])]),
      cli("quantize --plain --limit 100 --bits-sweep").bits_sweep.map(({ method, bits, accuracy }) => [
        method,
        bits,
        accuracy,
      ]),
    );
  }));

test("a part of the site that cannot be loaded gives a message, never a blank page", async () => {
  for (const [missing, message] of [
    ["page_bg.wasm", /Clipscope could not start/],
    ["worker_bg.wasm", /could not be loaded/],
    ["t10k-labels-idx1-ubyte.gz", /t10k-labels-idx1-ubyte.gz: it could not be downloaded/],
  ]) {
    await site.visit("", (page) => page.getByRole("alert").filter({ hasText: message }).waitFor(), {
      prepare: (page) => page.context().route(`**/${missing}`, (route) => route.fulfill({ status: 404 })),
    });
  }
});
