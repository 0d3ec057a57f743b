// Starts the worker. A failure reaches the page as the worker's own `Crashed` message.

try {
  /** @type {{ default: () => Promise<unknown> }} */
  const worker = await import(new URL("wasm/worker.js", import.meta.url).href);
  await worker.default();
} catch (error) {
  postMessage(JSON.stringify({ Crashed: `it could not be loaded (${error})` }));
}

export {};
