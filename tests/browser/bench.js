// Takes the browser's turns for `cargo xtask bench`, as tests/peers/bench/peer.py does Python's.
// Usage: node bench.js FOLDER, where onnxruntime-web's files are.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { gzipSync } from "node:zlib";
import { drop, exported, press, radio, settled, start } from "./harness.js";

const site = await start({ webgpu: "best" });
const pages = new Map();

/** A page that stays open for its next turn. */
async function kept(key, query, prepare) {
  if (!pages.has(key)) {
    const page = await site.browser.newPage({ viewport: { width: 1440, height: 900 } });
    page.setDefaultTimeout(600_000);
    await page.route("**/files/**", (route) =>
      route.fulfill({ path: new URL(route.request().url()).pathname.replace("/files", "") }),
    );
    await page.goto(site.address + query);
    await prepare(page);
    pages.set(key, page);
  }
  return pages.get(key);
}

/** Notes when each part of the page first shows the answer to its settings. */
function watchResponses() {
  const shown = (selector) => [...document.querySelectorAll(selector)].map((it) => it.innerHTML).join();
  const after = (test) =>
    new Promise((done) => {
      const observer = new MutationObserver(() => {
        if (!test()) return;
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(() => done(performance.now())));
      });
      observer.observe(document, { subtree: true, childList: true, characterData: true, attributes: true });
    });
  globalThis.responses = { first: after(() => /\d%/.test(shown(".accuracy"))) };
  addEventListener(
    "change",
    () => {
      const [start, before] = [performance.now(), shown(".layer svg")];
      const clips = after(() => shown(".layer svg") !== before);
      const scores = clips.then(() => after(() => document.querySelector("main[aria-busy=false]")));
      globalThis.responses = { clips: clips.then((end) => end - start), scores: scores.then((end) => end - start) };
    },
    { capture: true },
  );
}

const turns = {
  /** 1 for a software one. */
  async adapter() {
    const page = await kept("adapter", "icon.svg", () => {});
    const info = () => navigator.gpu.requestAdapter().then((adapter) => adapter.info.isFallbackAdapter);
    return { seconds: 0, answer: [Number(await page.evaluate(info))] };
  },

  /** By the page's own benchmark. The answer is the float accuracy, and the integer model must follow that one. */
  async clipscope(device, folder, images) {
    const page = await kept(device, `?view=speed&limit=${images}&bits=8&device=${device}`, async (page) => {
      await settled(page);
      await drop(page, [join(folder, "float.onnx"), join(folder, "pixels.npz")]);
      await page.waitForURL(/model=float/);
      await settled(page);
    });
    await press(page, "Run the benchmark");
    const report = await exported(page);
    if (report.device.kind !== device) throw new Error(`the page computed on its ${report.device.kind}`);
    if (report.agreement < 0.85) throw new Error(`only ${report.agreement} of the integer answers are the float ones`);
    const lap = report.benchmark.laps.find(({ work }) => work === "integer-model");
    if (lap.items !== images) throw new Error(`the page timed ${lap.items} images`);
    return { seconds: lap.seconds, answer: [report.float_accuracy] };
  },

  async runtime(provider, folder, kind, images, batch) {
    const library = `/files${process.argv[2]}/ort.${provider}.min.mjs`;
    const page = await kept(`${provider} ${kind}`, "data/fashion-mnist/LICENSE.txt", (page) =>
      page.evaluate(
        async ([library, provider, model]) => {
          globalThis.ort = await import(library);
          ort.env.wasm.numThreads = 1;
          // In its default layout, its WebGPU back end gives wrong answers for this model on SwiftShader.
          const executionProviders = [{ name: provider, preferredLayout: "NCHW" }];
          globalThis.session = await ort.InferenceSession.create(model, { executionProviders });
        },
        [library, provider, `/files${folder}/${kind}.onnx`],
      ),
    );
    const labels = [...readFileSync(join(folder, "labels.u8"))];
    const pixels = [...new Float32Array(readFileSync(join(folder, "test.f32")).buffer, 0, images * 3072)];
    return page.evaluate(
      async ([pixels, labels, batch]) => {
        const [input, times, end] = [new Float32Array(pixels), [], performance.now() + 300];
        let outputs;
        while (times.length === 0 || performance.now() < end) {
          const start = performance.now();
          outputs = [];
          for (let at = 0; at < input.length; at += batch * 3072) {
            const x = new ort.Tensor("float32", input.subarray(at, at + batch * 3072), [batch, 3, 32, 32]);
            outputs.push((await session.run({ x })).logits.data);
          }
          times.push(performance.now() - start);
        }
        const logits = outputs.flatMap((output) => [...output]);
        const rows = Array.from({ length: logits.length / 10 }, (_, nth) => logits.slice(10 * nth, 10 * nth + 10));
        const answer = [rows.filter((row, nth) => row.indexOf(Math.max(...row)) === labels[nth]).length / rows.length];
        return { seconds: times.sort((a, b) => a - b)[times.length >> 1] / 1000, answer };
      },
      [pixels, labels, batch],
    );
  },

  /** All that a first visit loads, but for models, data and fonts. */
  async code() {
    const addresses = new Set();
    const prepare = (page) => page.context().on("request", (request) => addresses.add(request.url()));
    await site.visit("", settled, { prepare });
    let bytes = 0;
    for (const address of [...addresses].filter((address) => /(\/|\.wasm|\.js|\.css)$/.test(address))) {
      bytes += gzipSync(await (await fetch(address)).arrayBuffer(), { level: 9 }).length;
    }
    return { seconds: 0, answer: [bytes] };
  },

  /** On a first visit, with nothing cached. */
  async response(name) {
    let milliseconds;
    const body = async (page) => {
      if (name !== "first") {
        await settled(page);
        await radio(page, "Weight bits", "3").check();
      }
      milliseconds = await page.evaluate((name) => responses[name], name);
    };
    await site.visit("?device=cpu", body, { prepare: (page) => page.addInitScript(watchResponses) });
    return { seconds: milliseconds / 1000, answer: [] };
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...parameters] = JSON.parse(line);
  console.log(JSON.stringify(await turns[name](...parameters)));
}
await site.stop();
