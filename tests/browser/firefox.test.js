// The page in Firefox, whose WebAssembly, WGSL compiler, files and storage are not Chromium's.

import assert from "node:assert/strict";
import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { accuracies, assertSame, cli, repository, scratch, scratchFile } from "./harness.js";
import { download, drop, executablePath, settled, start, texts } from "./puppeteer.js";

const skip = !executablePath && "needs Firefox's path in CLIPSCOPE_FIREFOX";
const site = skip ? undefined : await start();
after(() => site?.stop());

const SMALL = { query: "?limit=200&calibration=64", flags: "--limit 200 --calibration 64 --baseline max" };
/** Opening a model resets the calibration's size and the bits. */
const OWN = "quantize mine.safetensors --limit 200 --baseline max";

const device = async (page) => (await texts(page, "#device"))[0];
const shown = (page) => texts(page, ".accuracy");
const exported = async (page) => JSON.parse(await download(page, "Export JSON"));

async function showsOwnModel(page) {
  await page.waitForFunction(() => document.querySelector(".lede")?.textContent.includes("Here mine.safetensors"));
  await settled(page);
}

async function dropOwnModel(page) {
  await settled(page);
  await drop(page, scratchFile("mine.safetensors", readFileSync(repository("www/models/lenet-fashion.safetensors"))));
  await showsOwnModel(page);
}

test("in Firefox the first screen on the CPU equals the command line", { skip }, () =>
  site.visit(`${SMALL.query}&device=cpu`, async (page) => {
    await settled(page);
    assert.match(await device(page), /CPU \(WASM SIMD[^)]*\)/);
    const expected = cli(`quantize --plain --bits 4 --histograms ${SMALL.flags}`);
    assertSame({ ...(await exported(page)), device: null }, { ...expected, device: null });
    assert.deepEqual(await shown(page), accuracies(expected));
  }),
);

test("in Firefox the first screen on WebGPU has the command line's sums", { skip }, (t) =>
  site.visit(`${SMALL.query}&device=gpu`, async (page) => {
    // Firefox is asked, not the page, so that a page that wrongly falls back fails.
    if (!(await page.evaluate(async () => Boolean(await navigator.gpu?.requestAdapter())))) {
      const need = "needs a Firefox that offers an adapter. On Debian: apt-get install mesa-vulkan-drivers libvulkan1";
      if (process.env.CLIPSCOPE_SKIP_LOG)
        appendFileSync(process.env.CLIPSCOPE_SKIP_LOG, `WebGPU in Firefox: ${need}\n`);
      return t.skip(need);
    }
    await settled(page);
    assert.match(await device(page), /\(WebGPU/);
    assert.doesNotMatch(await device(page), /WASM/);
    const report = await exported(page);
    assert.deepEqual([report.device.kind, report.device.failure], ["gpu", undefined]);

    // With the page's clips the integer sums are exact.
    scratchFile("page.json", JSON.stringify(report));
    const native = cli(`quantize --plain --bits 4 ${SMALL.flags} --clips page.json`);
    assert.match(report.sums_digest, /^[0-9a-f]{16}$/);
    assert.deepEqual([report.sums_digest, report.accuracy], [native.sums_digest, native.accuracy]);

    // Calibration on a GPU may round differently, and so move an image or two.
    const [found, expected] = [await shown(page), accuracies(cli(`quantize --plain --bits 4 ${SMALL.flags}`))];
    for (const [nth, text] of expected.entries()) {
      assert.ok(Math.abs(parseFloat(found[nth]) - parseFloat(text)) <= 1, `${found[nth]} for ${text}`);
    }
  }),
);

test("in Firefox a dropped model gives the command line's result and its ONNX file", { skip }, () =>
  site.visit(`${SMALL.query}&device=cpu`, async (page) => {
    await dropOwnModel(page);
    assert.deepEqual(await shown(page), accuracies(cli(`${OWN} --out q.onnx`)));
    const onnx = await download(page, "Download ONNX");
    assert.ok(onnx.equals(readFileSync(join(scratch, "q.onnx"))));
  }),
);

test("in Firefox the helpers start every time", { skip }, () =>
  site.visit(`${SMALL.query}&device=cpu`, async (page) => {
    await settled(page);
    const first = await shown(page);
    for (let load = 0; load < 12; load++) {
      await page.reload();
      await settled(page);
      assert.deepEqual(await shown(page), first);
    }
    const cores = await page.evaluate(() => navigator.hardwareConcurrency);
    assert.equal((await exported(page)).device.threads, Math.min(cores, 8));
  }),
);

test("in Firefox a dropped model is still there after a reload", { skip }, () =>
  site.visit(`${SMALL.query}&device=cpu`, async (page) => {
    await dropOwnModel(page);
    await page.reload();
    await showsOwnModel(page);
    assert.deepEqual(await shown(page), accuracies(cli(OWN)));
  }),
);
