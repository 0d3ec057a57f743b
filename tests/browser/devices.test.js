// Which device computes, and that every device gives the same sums.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import {
  accuracies,
  assertMatches,
  cli,
  exported,
  pick,
  scratchFile,
  settled,
  shown,
  start,
  withCores,
} from "./harness.js";

const site = await start({ webgpu: true });
after(() => site.stop());

const device = (page) => page.locator("#device").textContent();

const prefixWorker = (page, script) =>
  page.context().route("**/wasm/worker.js", async (route) => {
    const response = await route.fetch();
    await route.fulfill({ response, body: script + (await response.text()) });
  });

/** Watches the worker's use of WebGPU from outside the product. */
const spy = (page) =>
  page.workers()[0].evaluate(() => {
    self.seen = { launches: {}, sources: {}, devices: [] };
    const wrap = (type, name, before) => {
      const original = type.prototype[name];
      type.prototype[name] = function (...given) {
        before(this, ...given);
        return original.apply(this, given);
      };
    };
    wrap(GPUComputePassEncoder, "setPipeline", (_, { label }) => {
      self.seen.launches[label] = (self.seen.launches[label] ?? 0) + 1;
    });
    wrap(GPUDevice, "createShaderModule", (device, { label, code }) => {
      self.seen.sources[label] = code;
      self.seen.devices.push(device);
    });
  });

const seen = (page, key) => page.workers()[0].evaluate((key) => self.seen[key], key);

/** The command line, on the CPU and with the page's clips, must reach the very same sums. */
async function assertSameSums(page, flags) {
  const report = await exported(page);
  scratchFile("page.json", JSON.stringify(report));
  const native = cli(`quantize ${flags} --clips page.json`);
  assert.match(report.sums_digest, /^[0-9a-f]{16}$/);
  assert.deepEqual([report.sums_digest, report.accuracy], [native.sums_digest, native.accuracy]);
  return report;
}

test("on a software adapter the page starts on WASM SIMD, says why, and equals the command line", () =>
  site.visit("?limit=1000", async (page) => {
    await settled(page);
    assert.match(await device(page), /CPU \(WASM SIMD[^)]*\), because .* is a software one/);
    await assertMatches(page, "quantize --plain --bits 4 --baseline max --histograms --limit 1000");
  }));

test("on a real adapter the page runs a self-test, and says what came of it", () =>
  site.visit(
    "?limit=50",
    async (page) => {
      await settled(page);
      assert.match(
        await device(page),
        /on mock hardware \(WebGPU\).* times as fast in a self-test|on CPU .* because mock hardware took .* in a self-test/,
      );
    },
    {
      // SwiftShader under another name: this tests the choice, not a GPU.
      prepare: (page) => {
        const disguise = Object.entries({ isFallbackAdapter: false, vendor: "mock", architecture: "hardware" }).map(
          ([key, value]) =>
            `Object.defineProperty(GPUAdapterInfo.prototype, "${key}", { value: ${JSON.stringify(value)} });`,
        );
        return prefixWorker(page, disguise.join(""));
      },
    },
  ));

const HELPERS = {
  // In Firefox a worker that makes another may hang, so here none can.
  work: (page) => prefixWorker(page, "delete self.Worker;"),
  "are not found": (page) => page.context().route("**/helper.js", (route) => route.fulfill({ status: 404 })),
  "never load": (page) => page.context().route("**/helper.js", () => {}),
  // After a few messages, each is asked to run a program that it lacks.
  stop: (page) =>
    prefixWorker(
      page,
      `if (self.name !== "helper") {
        let [sent, post] = [0, MessagePort.prototype.postMessage];
        MessagePort.prototype.postMessage = function (message) {
          post.call(this, message instanceof Uint32Array && ++sent > 12 ? new Uint32Array([1, 999, 0, 0]) : message);
        };
      }`,
    ),
};

for (const [cores, fate, workers, threads] of [
  [1, "work", 1, 1],
  [3, "work", 4, 3],
  [3, "stop", null, 1],
  [3, "are not found", null, 1],
  [3, "never load", null, 1],
]) {
  test(`the sums are the command line's with a core count of ${cores}, if helpers ${fate}`, () =>
    site.visit(
      "?limit=3000",
      async (page) => {
        await settled(page);
        await assertMatches(page, "quantize --plain --bits 4 --baseline max --histograms --limit 3000");
        assert.equal((await exported(page)).device.threads, threads);
        if (workers) assert.equal(page.workers().length, workers);
      },
      { prepare: (page) => Promise.all([withCores(page, cores), HELPERS[fate](page)]) },
    ));
}

test("the helpers end with a worker that crashes", () =>
  site.visit(
    "?limit=3000",
    async (page) => {
      await settled(page);
      const all = page.workers();
      assert.equal(all.length, 4);
      const ended = all.map((worker) => worker.waitForEvent("close"));
      await all[0].evaluate(() => void setTimeout(() => postMessage(JSON.stringify({ Crashed: "it was told to" }))));
      await Promise.all(ended);
    },
    { prepare: (page) => withCores(page, 3) },
  ));

test("picking WebGPU and changing the bits runs the shaders, and gives the command line's accuracies", () =>
  site.visit("?limit=1000", async (page) => {
    await settled(page);
    await spy(page);
    await pick(page, "Device", "WebGPU");
    for (const bits of [8, 4, 2]) {
      const before = await seen(page, "launches");
      await pick(page, "Format", `int${bits}`);
      const after = await seen(page, "launches");
      // The 4-bit model has run already, on picking the device.
      for (const shader of bits === 4 ? [] : ["max", "octav_rows", "quantize", "conv_int", "max_pool", "requantize"]) {
        assert.ok(after[shader] > before[shader], `${shader} at ${bits} bits`);
      }
      const report = await assertSameSums(page, `--bits ${bits} --limit 1000`);
      assert.deepEqual([report.device.kind, report.device.failure], ["gpu", undefined]);
      assert.match(await device(page), /WebGPU, software adapter/);

      // Calibration on a GPU may round differently, and so move a few images.
      const expected = accuracies(cli(`quantize --plain --bits ${bits} --baseline max --limit 1000`));
      for (const [nth, text] of (await shown(page)).entries()) {
        assert.ok(Math.abs(parseFloat(text) - parseFloat(expected[nth])) <= 0.31, `${text} for ${expected[nth]}`);
      }
    }
    assert.ok((await seen(page, "launches")).histogram > 0);
    assert.match((await seen(page, "sources")).conv_int, /dot4I8Packed/);
  }));

test("without the packed dot product the sums are the same", () =>
  site.visit("?limit=200&activations=signed&edge-bits=5&layer=fc1:activation-bits=8", async (page) => {
    await settled(page);
    await spy(page);
    await page.workers()[0].evaluate(() => {
      Object.defineProperty(GPU.prototype, "wgslLanguageFeatures", { value: new Set() });
    });
    await pick(page, "Device", "WebGPU");
    assert.doesNotMatch((await seen(page, "sources")).conv_int, /dot4I8Packed/);
    const flags = "--bits 4 --limit 200 --activations signed --edge-bits 5 --layer fc1:activation-bits=8";
    assert.equal((await assertSameSums(page, flags)).device.kind, "gpu");
  }));

test("the lab's reductions on WebGPU give the command line's clips", () =>
  site.visit("?view=lab&device=gpu&sample=student-t", async (page) => {
    await settled(page);
    const [found, expected] = [await exported(page), cli("clip sample:student-t --bits 4 --explain")];
    assert.equal(found.device.kind, "gpu");
    for (const [nth, { clip }] of expected.tensors[0].explanation.choices.entries()) {
      assert.ok(Math.abs(found.tensors[0].explanation.choices[nth].clip / clip - 1) < 1e-4);
    }
  }));

test("a shader that the browser refuses moves the work to the CPU", () =>
  site.visit("?view=lab", async (page) => {
    await settled(page);
    const expected = (await exported(page)).clips;
    await page.workers()[0].evaluate(() => {
      const original = GPUDevice.prototype.createShaderModule;
      GPUDevice.prototype.createShaderModule = function () {
        return original.call(this, { code: "not WGSL" });
      };
    });
    await pick(page, "Device", "WebGPU");
    assert.match(await page.getByRole("alert").textContent(), /The CPU has taken over, because the GPU failed/);
    assert.deepEqual((await exported(page)).clips, expected);
  }));

test("a device lost in mid-run is reported, and the CPU finishes the work", () =>
  site.visit("", async (page) => {
    await settled(page);
    await spy(page);
    await page.getByRole("radio", { name: "WebGPU" }).check();
    await page.locator("#device", { hasText: "software adapter)" }).waitFor();
    await page.locator("h1", { hasText: "scoring" }).waitFor();
    await page.workers()[0].evaluate(() => self.seen.devices[0].destroy());
    await settled(page);
    assert.match(
      await page.getByRole("alert").textContent(),
      /The CPU has taken over, because the GPU device was lost/,
    );
    assert.match(await device(page), /CPU \(WASM SIMD[^)]*\)/);
    assert.deepEqual(await shown(page), accuracies(cli("quantize --plain --bits 4 --baseline max")));
  }));
