// The worker's channels to its helpers. Each is started when it is first asked.

/** Each helper holds a copy of the weights, and the worker alone reads the samples for all of them. */
const MOST = 8;

/** @typedef {(reply: Uint32Array | null) => void} Receiver A helper that has stopped gives null. */

/** @param {WebAssembly.Module} module */
function start(module) {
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
  worker.postMessage(module);
  return (/** @type {Uint32Array} */ message, /** @type {Receiver} */ receive) => {
    if (!waiting) return receive(null);
    waiting.push(receive);
    worker.postMessage(message, [message.buffer]);
  };
}

/**
 * What `bin/worker/helpers.rs` calls.
 *
 * @param {number} cores
 */
export function helpersFor(cores) {
  /** @type {ReturnType<typeof start>[]} */
  const started = [];
  return {
    count: () => (cores > 1 ? Math.min(cores, MOST) : 0),
    ask: (/** @type {WebAssembly.Module} */ module, /** @type {number} */ nth, /** @type {Uint32Array} */ message) =>
      new Promise((receive) => {
        started[nth] ??= start(module);
        started[nth](message, receive);
      }).catch(() => null),
  };
}
