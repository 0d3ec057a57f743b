// Fetches the rest of a module that `crates/site/src/split.rs` has parted, and joins it to the part that is running.

/** @typedef {() => { __indirect_function_table: WebAssembly.Table } & WebAssembly.Exports} Running */
/** @typedef {(callback: number, data: number) => void} Loader The callback is a place in the module's table. */

/**
 * For the page.
 *
 * @param {URL} address
 * @param {Running} running
 * @returns {Loader}
 */
export function inTheBackground(address, running) {
  return async (callback, data) => {
    const joined = fetch(address)
      .then((response) => response.arrayBuffer())
      .then((bytes) => WebAssembly.instantiate(bytes, { __wasm_split: running() }));
    const isJoined = await joined.then(Boolean, () => false);
    running().__indirect_function_table.get(callback)(data, isJoined);
  };
}

/**
 * For the worker, which may need it in the middle of reading a file. The page ends a worker that sends `Unfetched`.
 *
 * @param {URL} address
 * @param {Running} running
 * @returns {Loader}
 */
export function atOnce(address, running) {
  return (callback, data) => {
    try {
      new WebAssembly.Instance(moduleAt(address), { __wasm_split: running() });
    } catch (error) {
      postMessage(JSON.stringify("Unfetched"));
      throw error;
    }
    running().__indirect_function_table.get(callback)(data, true);
  };
}

/**
 * The request is synchronous, which only a worker may make.
 *
 * @param {URL | string} address
 */
export function moduleAt(address) {
  const request = new XMLHttpRequest();
  request.open("GET", address, false);
  request.responseType = "arraybuffer";
  request.send();
  return new WebAssembly.Module(request.response);
}
