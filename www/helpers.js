// The worker's channels to its helpers. Each gets the code when it is first asked.

/** Each helper holds a copy of the weights, and the worker alone reads the samples for all of them. */
const MOST = 8;

/** @typedef {(reply: Uint32Array | null) => void} Receiver A helper that has stopped gives null. */

function start() {
  const worker = new Worker(new URL("helper.js", import.meta.url), { type: "module", name: "helper" });
  /** @type {Receiver[] | null} */
  let waiting = [];
  const stop = () => {
    worker.terminate();
    for (const receive of waiting ?? []) receive(null);
    waiting = null;
  };
  worker.onmessage = ({ data }) => (data ? waiting?.shift()?.(data) : stop());
  worker.onerror = (event) => {
    event.preventDefault();
    stop();
  };
  let hasCode = false;
  /** @type {(module: WebAssembly.Module, message: Uint32Array, receive: Receiver) => void} */
  const ask = (module, message, receive) => {
    if (!waiting) return receive(null);
    if (!hasCode) worker.postMessage(module);
    hasCode = true;
    waiting.push(receive);
    worker.postMessage(message, [message.buffer]);
  };
  return ask;
}

/**
 * What `bin/worker/helpers.rs` calls.
 *
 * @param {number} cores
 */
export function helpersFor(cores) {
  const count = cores > 1 ? Math.min(cores, MOST) : 0;
  /** @type {ReturnType<typeof start>[] | undefined} */
  let started;
  return {
    count: () => count,
    ask: (/** @type {WebAssembly.Module} */ module, /** @type {number} */ nth, /** @type {Uint32Array} */ message) =>
      new Promise((receive) => {
        // Firefox can hang in making a worker while another answers, so all are made before any is asked.
        started ??= Array.from({ length: count }, start);
        started[nth](module, message, receive);
      }).catch(() => null),
  };
}
