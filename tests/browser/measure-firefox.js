// Opens the first screen in Firefox on WebGPU, and prints what that took and how long its read-backs waited.
// Usage: CLIPSCOPE_FIREFOX=PATH node measure-firefox.js [QUERY...]

import { settled, start, texts } from "./puppeteer.js";

/** In the worker: reports the wait of each read-back, which includes the work that was queued before it. */
function timeReadBacks() {
  const [{ mapAsync }, channel] = [GPUBuffer.prototype, new BroadcastChannel("waits")];
  GPUBuffer.prototype.mapAsync = async function (...given) {
    const begun = performance.now();
    await mapAsync.apply(this, given);
    channel.postMessage(performance.now() - begun);
  };
}

function collectWaits() {
  self.waits = [];
  self.channel = new BroadcastChannel("waits");
  self.channel.onmessage = ({ data }) => self.waits.push(data);
}

async function prepare(page) {
  await page.evaluateOnNewDocument(collectWaits);
  await page.setRequestInterception(true);
  page.on("request", async (request) => {
    if (!request.url().endsWith("/wasm/worker.js")) return request.continue();
    const script = await (await fetch(request.url())).text();
    await request.respond({ contentType: "text/javascript", body: `(${timeReadBacks})();${script}` });
  });
}

const site = await start();
for (const query of process.argv.length > 2 ? process.argv.slice(2) : ["", "limit=200"]) {
  await site.visit(
    `?device=gpu&${query}`,
    async (page) => {
      await settled(page);
      const [time, waits] = await page.evaluate(() => [performance.now(), self.waits]);
      const median = waits.sort((a, b) => a - b)[waits.length >> 1];
      const readBacks = median === undefined ? "" : `, with a median wait of ${median.toFixed(1)} ms`;
      console.log(`${query || "the default view"}: ${Math.round(time)} ms; ${waits.length} read-backs${readBacks}`);
      console.log(`  ${await texts(page, "#device")}`);
    },
    { prepare },
  );
}
await site.stop();
