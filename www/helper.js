// A helper of the worker. Once it has loaded, the page hands it its end of a channel to the worker.
// The first message there is the compiled module. It answers each later one, or fails with null and ends.

/** @type {{ initSync: (source: { module: WebAssembly.Module }) => unknown, help: (message: Uint32Array) => Uint32Array }} */
const { initSync, help } = await import(new URL("wasm/worker.js", import.meta.url).href);

self.onmessage = ({ ports: [port] }) => {
  const fail = () => {
    port.postMessage(null);
    close();
  };
  port.onmessageerror = fail;
  port.onmessage = ({ data }) => {
    try {
      if (data instanceof WebAssembly.Module) return initSync({ module: data });
      const reply = help(data);
      port.postMessage(reply, [reply.buffer]);
    } catch {
      fail();
    }
  };
};
postMessage("loaded");

export {};
