// A helper of the worker. Its first message is the compiled module, and it answers each later one, or fails with null.

/** @type {Promise<{ help: (message: Uint32Array) => Uint32Array }> | undefined} */
let started;

/** @param {WebAssembly.Module} module */
async function start(module) {
  const code = await import(new URL("wasm/worker.js", import.meta.url).href);
  code.initSync({ module });
  return code;
}

self.onmessage = async ({ data }) => {
  const isFirst = !started;
  started ??= start(data);
  try {
    const { help } = await started;
    if (isFirst) return;
    const reply = help(data);
    postMessage(reply, { transfer: [reply.buffer] });
  } catch {
    postMessage(null);
  }
};

export {};
