// The worker's channels to its helpers. Each is started when it is first asked.

/** Each helper holds a copy of the weights, and the worker alone reads the samples for all of them. */
const MOST = 8;

/** @typedef {(reply: Uint32Array | null) => void} Receiver A helper that has stopped gives null. */

/**
 * The page makes the helper, in `app/helpers.rs`. Messages wait in the channel until it has.
 *
 * @param {WebAssembly.Module} module
 */
function start(module) {
  const { port1: port, port2: helpersEnd } = new MessageChannel();
  port.postMessage(module);
  postMessage(helpersEnd, { transfer: [helpersEnd] });
  /** @type {Receiver[] | null} */
  let waiting = [];
  const stop = () => {
    for (const receive of waiting ?? []) receive(null);
    waiting = null;
  };
  port.onmessage = ({ data }) => (data ? waiting?.shift()?.(data) : stop());
  port.onmessageerror = stop;
  /** @type {(message: Uint32Array, receive: Receiver) => void} */
  const ask = (message, receive) => {
    if (!waiting) return receive(null);
    waiting.push(receive);
    port.postMessage(message, [message.buffer]);
  };
  return ask;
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
