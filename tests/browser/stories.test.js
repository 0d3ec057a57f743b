// Three people's work from start to end, in Chromium and in Firefox. Other programs judge the files that they leave with.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { after, describe, test } from "node:test";
import { gunzipSync } from "node:zlib";
import { cli, repository, scratch, scratchFile } from "./harness.js";
import { startHub } from "./hub.js";
import { download, downloadAll, executablePath, settled, start, texts } from "./puppeteer.js";

const { CLIPSCOPE_FIXTURES: fixtures, CLIPSCOPE_DATA: data, CLIPSCOPE_FULL: isFull } = process.env;
const run = (program, ...words) => String(execFileSync(program, words, { cwd: scratch }));
const python = (...words) => run(process.env.CLIPSCOPE_PYTHON ?? "python3", "-B", ...words);

const labelled = (page, label) => page.waitForSelector(`[aria-label^="${label}"]`);

async function click(page, role, name) {
  await page.locator(`::-p-aria([name="${name}"][role="${role}"])`).click();
  await settled(page);
}

async function type(page, label, text) {
  await (await labelled(page, label)).type(text);
  await page.keyboard.press("Enter");
  await settled(page);
}

async function choose(page, label, name) {
  const menu = await labelled(page, label);
  await menu.select(await menu.evaluate((it, name) => [...it.options].find(({ text }) => text === name).value, name));
  await settled(page);
}

async function upload(page, label, files) {
  await (await labelled(page, label)).uploadFile(...files);
  await settled(page);
}

const text = async (page, selector) => (await texts(page, selector))[0];

const MOBILENET = "timm/mobilenetv2_100.ra_in1k";

/** The command line fetches the model, and the page then gets the same files from loopback. */
function mobilenetFiles() {
  cli(`clip hf:${MOBILENET} --tensor classifier.bias`);
  const snapshots = join(scratch, `cache/models/models--${MOBILENET.replace("/", "--")}/snapshots`);
  const folder = join(snapshots, readdirSync(snapshots)[0]);
  const entry = (name) => [`${MOBILENET}/resolve/main/${name}`, readFileSync(join(folder, name))];
  return Object.fromEntries(readdirSync(folder).map(entry));
}

const hub = await startHub(isFull && data ? mobilenetFiles() : {});
after(hub.stop);
if (isFull && data) {
  symlinkSync(join(data, "imagenet-calibration"), join(scratch, "train"));
  symlinkSync(join(data, "imagenet-sample"), join(scratch, "val"));
  run("tar", "-chf", "imagenet.tar", "train", "val");
}

async function mobilenetToLitert(page, t) {
  await settled(page);
  await click(page, "link", "bring a model of your own");
  await type(page, "A model's name on Hugging Face", MOBILENET);
  await upload(page, "Open data", [join(scratch, "imagenet.tar")]);
  await click(page, "button", "Next: Check");
  assert.match(await text(page, "#input"), /resize 256, bicubic; crop 224x224; mean 0.485/);
  await click(page, "button", "Next: Target");
  await choose(page, "Where will this run?", "LiteRT (TensorFlow Lite)");
  await click(page, "button", "Next: Download");
  const [float, shown] = (await texts(page, ".accuracy")).map(parseFloat);
  const file = scratchFile("mobilenet.tflite", await download(page, "Download mobilenetv2_100-int8.tflite"));
  const found = 100 * python(repository("tests/peers/score_tflite.py"), file, join(data, "imagenet-sample"));
  t.diagnostic(`${float}% in float, ${shown}% shown, ${found.toFixed(2)}% in LiteRT`);
  assert.ok(float > 75 && shown > float - 3 && Math.abs(found - shown) <= 1.25);
}

async function detectorWithinASize(page, t) {
  const [model, folder] = [join(fixtures, "zoo/yunet.onnx"), join(data, "coco-sample")];
  await settled(page);
  await click(page, "link", "Your model");
  await upload(page, "Open a model", [model]);
  await upload(
    page,
    "Open data",
    readdirSync(folder).map((name) => join(folder, name)),
  );
  await click(page, "button", "Next: Check");
  await type(page, "Mean", "0");
  await type(page, "Std", String(1 / 255));
  await click(page, "radio", "BGR");
  await click(page, "button", "Next: Target");
  await type(page, "Largest file", "160");
  await click(page, "button", "Next: Download");
  assert.match(await text(page, "#budget"), /That keeps your budget/);
  assert.match(await text(page, "#command"), /yunet.onnx .*--max-size 160000 .*--bgr.* --out yunet-\w+\.onnx$/);
  const onnx = await download(page, await text(page, ".openers .primary"));
  const { outputs } = JSON.parse(await download(page, "Export JSON"));
  const script = repository("tests/peers/judge_detector.py");
  const found = JSON.parse(python(script, model, scratchFile("detector.onnx", onnx), folder));
  // The runtime also sees the photographs that calibrated, so a single output may differ.
  const gap = outputs.reduce((sum, { name, snr_db }) => sum + Math.abs(found[name] - snr_db), 0) / outputs.length;
  t.diagnostic(`${onnx.length} bytes; its outputs in ONNX Runtime are ${gap.toFixed(2)} dB from those shown`);
  assert.ok(onnx.length <= 160_000 && gap < 1);
}

const PRINT_SUMS = `#include <stdio.h>
#include "mine-int8.h"
int main(void) {
  static float input[MINE_INT8_INPUT_VALUES];
  static uint8_t codes[MINE_INT8_INPUT_CODES];
  static int32_t sums[MINE_INT8_OUTPUT_SUMS];
  for (int i = 0; i < MINE_INT8_INPUT_VALUES; i++) input[i] = (getchar() / 255.0f - 0.5f) / 0.5f;
  mine_int8_quantize(input, codes);
  mine_int8_run(codes, sums);
  for (int i = 0; i < MINE_INT8_OUTPUT_SUMS; i++) printf("%ld\\n", (long)sums[i]);
}`;

async function lenetToC(page) {
  const weights = readFileSync(repository("www/models/lenet-fashion.safetensors"));
  await settled(page);
  await upload(page, "Open a model", [scratchFile("mine.safetensors", weights)]);
  assert.match(await text(page, ".lede"), /Here mine.safetensors/);
  await (await labelled(page, "conv1 weights")).waitForSelector("svg path");
  await choose(page, "Where will this run?", "Plain C");
  await click(page, "link", "Images");
  const { trace } = JSON.parse(await download(page, "Export JSON"));
  const { position, sum } = trace.layers.at(-1);
  assert.ok((await text(page, ".trace li:last-child")).replaceAll(",", "").includes(String(Math.abs(sum))));
  for (const [name, contents] of await downloadAll(page, "Download C", 2)) scratchFile(name, contents);
  run("cc", "-std=c99", "-O2", scratchFile("main.c", PRINT_SUMS), "mine-int8.c", "-lm", "-o", "sums");
  const images = gunzipSync(readFileSync(repository("www/data/fashion-mnist/t10k-images-idx3-ubyte.gz")));
  const sums = String(execFileSync(join(scratch, "sums"), { input: images.subarray(16, 16 + 784) }));
  assert.equal(Number(sums.split("\n")[position[0]]), sum);
}

for (const browser of ["chrome", "firefox"]) {
  describe(`in ${browser}`, { skip: browser === "firefox" && !executablePath && "needs CLIPSCOPE_FIREFOX" }, () => {
    const story = (name, skip, query, body) =>
      test(name, { skip }, async (t) => {
        const site = await start(browser);
        await site.visit(query, (page) => body(page, t), { hub: hub.address }).finally(site.stop);
      });
    const isSlow = !(isFull && data) && "runs under --full, with CLIPSCOPE_FIXTURES";
    story("MobileNet-V2 goes from Hugging Face to a file that LiteRT scores as shown", isSlow, "", mobilenetToLitert);
    story("a detector and photographs give an ONNX file within a size", isSlow, "", detectorWithinASize);
    story("a LeNet goes from its histograms to C that gives the traced sum", false, "?limit=200", lenetToC);
  });
}
