// Measures what the page and its worker hold, for the memory test and for `measure.js`.

/** Must run before the page loads. */
export const exposeMemory = (page) =>
  page.context().route(/wasm\/(page|worker)\.js$/, async (route) => {
    const response = await route.fetch();
    await route.fulfill({
      response,
      body: `${await response.text()}\nself.wasmExports = () => wasm;`,
    });
  });

/** A memory's size also counts its holes, and jumps when a job's buffer fits none. So this fills them, to count them out. */
function bytesInUse() {
  const { memory, __wbindgen_malloc: allocate, __wbindgen_free: free } = self.wasmExports();
  const [size, blockBytes, blocks] = [memory.buffer.byteLength, 1024, []];
  while (memory.buffer.byteLength === size) blocks.push(allocate(blockBytes, 1));
  for (const block of blocks) free(block, blockBytes, 1);
  return size - blockBytes * blocks.length;
}

export async function memory(page) {
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("HeapProfiler.collectGarbage");
  const [{ usedSize }, { nodes, jsEventListeners }] = [
    await devtools.send("Runtime.getHeapUsage"),
    await devtools.send("Memory.getDOMCounters"),
  ];
  await devtools.detach();
  const [pageWasm, workerWasm] = await Promise.all(
    [page, page.workers()[0]].map((it) => it.evaluate(() => self.wasmExports().memory.buffer.byteLength)),
  );
  const workerInUse = await page.workers()[0].evaluate(bytesInUse);
  return { pageWasm, workerWasm, workerInUse, scriptHeap: usedSize, nodes, listeners: jsEventListeners };
}

/** Changes bits, edge bits and views in an order that does not come round again, so that caches keep turning over. */
export async function makeChanges(page, from, count, afterEach) {
  for (let nth = from; nth < from + count; nth++) {
    await page.evaluate((nth) => {
      const radios = (group) => document.querySelectorAll(`input[name="${group}"]`);
      const round = Math.floor(nth / 4);
      const controls = [
        radios("Weight bits")[round % 7],
        radios("Activation bits")[(round + Math.floor(round / 7)) % 7],
        radios("Edge bits")[(round + Math.floor(round / 49)) % 7],
        document.querySelectorAll(".tabs a")[[1, 2, 3, 4, 0][round % 5]],
      ];
      controls[nth % 4].click();
    }, nth);
    await afterEach();
  }
}
