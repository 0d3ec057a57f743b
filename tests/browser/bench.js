// Takes the browser's turns for `cargo xtask bench`, as tests/peers/bench/peer.py does Python's.
// Usage: node bench.js FOLDER, where onnxruntime-web's files are.

import { join } from "node:path";
import { createInterface } from "node:readline";
import { gzipSync } from "node:zlib";
import { cli, drop, exported, press, radio, scratchFile, settled, start, withCores } from "./harness.js";

const site = await start({ webgpu: "best" });
const pages = new Map();

/** A page that stays open for its next turn, and has one worker. */
async function kept(key, query, prepare) {
  if (!pages.has(key)) {
    const page = await site.browser.newPage({ viewport: { width: 1440, height: 900 } });
    page.setDefaultTimeout(600_000);
    await page.route("**/files/**", (route) =>
      route.fulfill({ path: new URL(route.request().url()).pathname.replace("/files", "") }),
    );
    await page.route("**/files/blank", (route) =>
      route.fulfill({ contentType: "text/html", body: "<input type=file>" }),
    );
    await withCores(page, 1);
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

  /** The seconds for one image, by the page's own benchmark. On the CPU its sums must be the command line's. */
  async clipscope(device, folder, flags) {
    const files = ["float.onnx", "few.npz"].map((name) => join(folder, name));
    const page = await kept(device, `?view=speed&limit=1000&device=${device}`, async (page) => {
      await settled(page);
      await drop(page, files);
      await page.waitForURL(/model=float/);
      const address = new URL(page.url());
      for (const [key, value] of [...flags, ["raw", "true"]]) address.searchParams.set(key, value);
      await settled(page);
      await page.evaluate((address) => {
        history.pushState(null, "", address);
        dispatchEvent(new PopStateEvent("popstate"));
      }, address.href);
      await settled(page);
      const given = flags.map(([key, value]) => `--${key} ${value}`).join(" ");
      const [found, expected] = [await exported(page), cli(`quantize ${files[0]} --data ${files[1]} --raw ${given}`)];
      if (device === "cpu" && found.sums_digest !== expected.sums_digest) throw new Error("the page has other sums");
    });
    await press(page, "Run the benchmark");
    const report = await exported(page);
    if (report.device.kind !== device) throw new Error(`the page computed on its ${report.device.kind}`);
    const lap = report.benchmark.laps.find(({ work }) => work === "integer-model");
    return { seconds: lap.seconds / lap.items, answer: [] };
  },

  /** On a first visit, with the default steps, and with the preprocessing that timm would state. */
  async job(folder, images, cores) {
    const steps = { input_size: [3, 224, 224], crop_pct: 1, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225] };
    const config = scratchFile("config.json", JSON.stringify({ pretrained_cfg: steps }));
    let turn;
    const body = async (page) => {
      await settled(page);
      const start = performance.now();
      await drop(page, [join(folder, "float.onnx"), config, images]);
      await page.waitForURL(/model=float/);
      await settled(page);
      const seconds = (performance.now() - start) / 1000;
      turn = { seconds, answer: [...Buffer.from((await exported(page)).sums_digest, "hex")] };
    };
    await site.visit("?device=cpu&bits=8", body, { prepare: (page) => withCores(page, cores) });
    return turn;
  },

  /** The answer is the standard deviation of the first output, for each image. */
  async runtime(provider, folder, kind, shape, batch) {
    const library = `/files${process.argv[2]}/ort.${provider}.min.mjs`;
    const page = await kept(`${provider} ${kind}`, "files/blank", async (page) => {
      // A route sends its file in one message, and ResNet-50 is more than Chromium takes so.
      await page.setInputFiles("input", join(folder, `${kind}.onnx`));
      await page.evaluate(
        async ([library, provider]) => {
          globalThis.ort = await import(library);
          ort.env.wasm.numThreads = 1;
          // In its default layout, its WebGPU back end gives wrong answers for this model on SwiftShader.
          const executionProviders = [{ name: provider, preferredLayout: "NCHW" }];
          const model = await document.querySelector("input").files[0].arrayBuffer();
          globalThis.session = await ort.InferenceSession.create(model, { executionProviders });
        },
        [library, provider],
      );
    });
    return page.evaluate(
      async ([file, [images, ...sides], batch]) => {
        globalThis.input ??= new Float32Array(await (await fetch(file)).arrayBuffer());
        const [len, times, end] = [(batch * input.length) / images, [], performance.now() + 300];
        let outputs;
        while (times.length === 0 || performance.now() < end) {
          const start = performance.now();
          outputs = [];
          for (let at = 0; at < input.length; at += len) {
            const x = new ort.Tensor("float32", input.subarray(at, at + len), [batch, ...sides]);
            outputs.push((await session.run({ [session.inputNames[0]]: x }))[session.outputNames[0]].data);
          }
          times.push(performance.now() - start);
        }
        const all = outputs.flatMap((output) => [...output]);
        const size = all.length / images;
        const meanOf = (values) => values.reduce((total, value) => total + value, 0) / size;
        const answer = Array.from({ length: images }, (_, nth) => {
          const own = all.slice(nth * size, (nth + 1) * size);
          const mean = meanOf(own);
          return Math.sqrt(meanOf(own.map((value) => (value - mean) ** 2)));
        });
        return { seconds: times.sort((a, b) => a - b)[times.length >> 1] / 1000, answer };
      },
      [`/files${folder}/few.f32`, shape, batch],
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
