// Starts the page, or says why it cannot start.

const loading = document.getElementById("loading");

try {
  const theme = localStorage.getItem("clipscope-theme");
  if (theme) document.documentElement.dataset.theme = theme;
} catch {
  // Storage may be switched off. The system's theme then applies.
}

// Until the page can open a file it refuses one, which the browser would otherwise open in the page's place.
const starting = new AbortController();
addEventListener(
  "dragover",
  (event) => {
    event.preventDefault();
    if (event.dataTransfer) event.dataTransfer.dropEffect = "none";
  },
  { signal: starting.signal },
);

try {
  /** @type {{ default: () => Promise<unknown> }} */
  const page = await import(new URL("wasm/page.js", import.meta.url).href);
  await page.default();
  starting.abort();
  loading?.remove();
} catch (error) {
  if (loading) {
    loading.role = "alert";
    loading.textContent = `Clipscope could not start (${error}). Reload the page, in a browser that has WebAssembly SIMD.`;
  }
}

export {};
