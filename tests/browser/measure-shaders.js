// Runs the Speed tab on WebGPU, and prints the time of each launch in each kind of submission.
// Usage: node measure-shaders.js [MODEL DATA]

import { drop, press, settled, start } from "./harness.js";

/** In the worker: gives every launch a pass with timestamps, and keeps their differences by submission. */
function timeEveryPass() {
  const { createCommandEncoder } = GPUDevice.prototype;
  globalThis.submissions = {};
  GPUDevice.prototype.createCommandEncoder = function (descriptor) {
    const [encoder, names] = [createCommandEncoder.call(this, descriptor), []];
    const querySet = this.createQuerySet({ type: "timestamp", count: 2048 });
    const { QUERY_RESOLVE, COPY_SRC, COPY_DST, MAP_READ } = GPUBufferUsage;
    const [resolved, copy] = [QUERY_RESOLVE | COPY_SRC, COPY_DST | MAP_READ].map((usage) =>
      this.createBuffer({ size: 8 * querySet.count, usage }),
    );
    encoder.beginComputePass = () => {
      let pass;
      return {
        setPipeline(pipeline) {
          const [beginningOfPassWriteIndex, endOfPassWriteIndex] = [2 * names.length, 2 * names.length + 1];
          const timestampWrites = { querySet, beginningOfPassWriteIndex, endOfPassWriteIndex };
          pass = GPUCommandEncoder.prototype.beginComputePass.call(encoder, { timestampWrites });
          names.push(pipeline.label);
          pass.setPipeline(pipeline);
        },
        setBindGroup: (...given) => pass.setBindGroup(...given),
        dispatchWorkgroups(...given) {
          pass.dispatchWorkgroups(...given);
          pass.end();
        },
        end() {},
      };
    };
    encoder.finish = () => {
      encoder.resolveQuerySet(querySet, 0, 2 * names.length, resolved, 0);
      encoder.copyBufferToBuffer(resolved, copy);
      setTimeout(async () => {
        await copy.mapAsync(GPUMapMode.READ);
        const stamps = new BigUint64Array(copy.getMappedRange());
        submissions[names] ??= [];
        submissions[names].push(names.map((_, nth) => Number(stamps[2 * nth + 1] - stamps[2 * nth]) / 1e6));
      });
      return GPUCommandEncoder.prototype.finish.call(encoder);
    };
    return encoder;
  };
}

const site = await start({ webgpu: "best" });
await site.visit("?view=speed&limit=50&bits=8&device=gpu", async (page) => {
  await settled(page);
  if (process.argv.length > 2) {
    const before = page.url();
    await drop(page, process.argv.slice(2));
    await page.waitForURL((address) => address.href !== before && address.searchParams.has("model"));
    await settled(page);
  }
  const [worker] = page.workers();
  await worker.evaluate(timeEveryPass);
  await press(page, "Run the benchmark");
  for (const [names, times] of Object.entries(await worker.evaluate(() => submissions))) {
    const median = (nth) => times.map((all) => all[nth]).sort((a, b) => a - b)[times.length >> 1];
    const launches = names.split(",").map((name, nth) => `${name} ${median(nth).toFixed(1)}`);
    console.log(`${launches.join(", ")} ms\n`);
  }
});
await site.stop();
