// A helper of the worker. Once it has loaded, the page hands it its end of a channel to the worker.
// The first message there is the compiled module. It answers each later one, or fails with null and ends.

/** @param {WebAssembly.Module} module */
async function start(module) {
  const code = await import(new URL("wasm/worker.js", import.meta.url).href);
  code.initSync({ module });
  return code;
}

self.onmessage = ({ ports: [port] }) => {
  /** @type {Promise<{ help: (message: Uint32Array) => Uint32Array }> | undefined} */
  let started;
  const fail = () => {
    port.postMessage(null);
    close();
  };
  port.onmessageerror = fail;
  port.onmessage = async ({ data }) => {
    const isFirst = !started;
    started ??= start(data);
    try {
      const { help } = await started;
      if (isFirst) return;
      const reply = help(data);
      port.postMessage(reply, [reply.buffer]);
    } catch {
      fail();
    }
  };
};
postMessage("loaded");

export {};
