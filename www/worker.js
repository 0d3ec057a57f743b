// Starts the worker. A failure reaches the page as the worker's own `Crashed` message.

/**
 * @typedef {object} FloatLibrary
 * @property {(source: { module: WebAssembly.Module }) => unknown} initSync
 * @property {new (onnx: Uint8Array) => unknown} FloatSession
 */

/** @param {string} name */
const address = (name) => new URL(`wasm/${name}`, import.meta.url).href;

/**
 * Makes the function that `bin/worker/library.rs` calls. Only reading a model shows whether it needs the library, and
 * reading cannot wait, so the request is synchronous.
 *
 * @param {FloatLibrary} library
 * @param {(address: string) => WebAssembly.Module} moduleAt
 */
function loaderOf(library, moduleAt) {
  let isFetched = false;
  return (/** @type {Uint8Array} */ onnx) => {
    if (!isFetched) {
      try {
        library.initSync({ module: moduleAt(address("float_bg.wasm")) });
      } catch {
        throw "it could not be fetched, so check the connection";
      }
      isFetched = true;
    }
    return new library.FloatSession(onnx);
  };
}

try {
  /** @type {[{ default: () => Promise<unknown> }, FloatLibrary, typeof import("./helpers.js"), typeof import("./rest.js")]} */
  const [worker, library, { helpersFor }, { moduleAt }] = await Promise.all([
    import(address("worker.js")),
    import(address("float.js")),
    import("./helpers.js"),
    import("./rest.js"),
  ]);
  Object.assign(globalThis, { loadFloatSession: loaderOf(library, moduleAt), helpers: helpersFor(Number(self.name)) });
  await worker.default();
} catch (error) {
  postMessage(JSON.stringify({ Crashed: `it could not be loaded (${error})` }));
}

export {};
