// The built binary's own server, a real Chromium, and the command line to compare with.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

export const repository = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

const binary = process.env.CLIPSCOPE_BIN ?? repository("target/debug/clipscope");
export const scratch = mkdtempSync(join(tmpdir(), "clipscope-"));
process.on("exit", () => rmSync(scratch, { recursive: true }));

const env = { ...process.env, CLIPSCOPE_CACHE: join(scratch, "cache") };

/** In seconds. A software adapter is slow, and a test machine may be too. */
const PATIENCE = Number(process.env.CLIPSCOPE_PATIENCE ?? 240) * 1000;

export async function serve(program) {
  const server = spawn(program, ["serve", "--port", "0"], { stdio: ["ignore", "pipe", "inherit"], env });
  process.on("exit", () => server.kill());
  const [line] = await once(server.stdout, "data");
  return { server, address: String(line).match(/http:\S+/)[0] };
}

/**
 * Without `webgpu`, the browser offers no adapter. With it, it offers SwiftShader, or with "best" any GPU.
 * The page is that of `program`, unless it has an `address` already.
 */
export async function start({ webgpu = false, program = binary, address: given } = {}) {
  const { server, address } = given ? { address: given } : await serve(program);
  const adapter = webgpu === "best" ? "--enable-gpu" : "--use-webgpu-adapter=swiftshader";
  const browser = await chromium.launch({
    executablePath: process.env.CLIPSCOPE_CHROMIUM ?? "/usr/bin/chromium",
    args: ["--disable-quic", ...(webgpu ? ["--enable-unsafe-webgpu", adapter] : [])],
  });
  return {
    address,
    browser,
    /** Runs `body` on a fresh page, which must raise no error and ask no other origin than any `hub` for anything. */
    async visit(query, body, { prepare, hub, ...options } = {}) {
      const context = await browser.newContext({ viewport: { width: 1440, height: 900 }, ...options });
      context.setDefaultTimeout(PATIENCE);
      const page = await context.newPage();
      const faults = [];
      page.on("pageerror", (error) => faults.push(String(error)));
      page.on("console", (message) => message.text().startsWith("panicked") && faults.push(message.text()));
      context.on("request", (request) => isForeign(request.url(), [address, hub]) && faults.push(request.url()));
      if (hub) await page.addInitScript(nameHub, hub);
      try {
        await prepare?.(page);
        await page.goto(address + query);
        await body(page);
        assert.deepEqual(faults, []);
      } finally {
        await context.close();
      }
    },
    async stop() {
      await browser.close();
      server?.kill();
    },
  };
}

export const isForeign = (url, known) => url.startsWith("http") && !known.some((it) => it && url.startsWith(it));

/** Runs in a page before it loads, and names another server for Hugging Face, as a publisher would in index.html. */
export const nameHub = (address) =>
  addEventListener("DOMContentLoaded", () => {
    document.querySelector("meta[name=hugging-face]")?.setAttribute("content", address);
  });

/** Must run before the page loads. */
export const withCores = (page, cores) =>
  page.addInitScript((value) => Object.defineProperty(navigator, "hardwareConcurrency", { value }), cores);

/** Waits until the page has answered its settings and drawn the answer. */
export async function settled(page) {
  const frames = () => page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));
  await frames();
  await page.locator("main[aria-busy=false]").waitFor();
  await frames();
  await frames();
}

export const radio = (page, group, name) =>
  page.getByRole("radiogroup", { name: group, exact: true }).getByRole("radio", { name, exact: true });

export async function pick(page, group, name) {
  await radio(page, group, name).check();
  await settled(page);
}

export async function choose(page, menu, label) {
  await page.getByRole("combobox", { name: menu, exact: true }).selectOption({ label });
  await settled(page);
}

export async function press(page, name) {
  await page.getByRole("button", { name, exact: true }).click();
  await settled(page);
}

export async function enter(page, field, text) {
  await page.getByLabel(field, { exact: true }).fill(text);
  await page.keyboard.press("Enter");
  await settled(page);
}

export async function open(page, label, files) {
  await page.getByLabel(label).setInputFiles(files);
  await settled(page);
}

/** Drops them, and waits for what comes of that. */
export async function dropAndWait(page, files) {
  await page.evaluate(() => {
    self.dropped = new Promise((done) => addEventListener("drop", () => done(), { once: true }));
  });
  await drop(page, files);
  await page.evaluate(() => self.dropped);
  await settled(page);
}

export async function visitTab(page, name) {
  await page.getByRole("link", { name, exact: true }).click();
  await settled(page);
}

/** Drops files and folders as a file manager does. */
export async function drop(page, files) {
  // The page takes no files until it has started.
  await page.locator("main").waitFor();
  const devtools = await page.context().newCDPSession(page);
  for (const type of ["dragEnter", "dragOver", "drop"]) {
    await devtools.send("Input.dispatchDragEvent", {
      type,
      x: 200,
      y: 400,
      data: { items: [], files, dragOperationsMask: 1 },
    });
  }
}

export async function download(page, button, encoding = "utf8") {
  const [file] = await Promise.all([page.waitForEvent("download"), button.click()]);
  return readFileSync(await file.path(), encoding);
}

/** The lines of a chart's CSV file. */
export async function csv(page, chart) {
  const text = await download(page, page.getByRole("button", { name: `Save as CSV: ${chart}` }));
  return text.trim().split("\n");
}

export const bundled = (name) => JSON.parse(readFileSync(repository(`www/experiments/${name}.json`), "utf8"));

export const exported = async (page) => JSON.parse(await download(page, page.getByRole("button", { name: "JSON" })));

/** A table's rows of cells, without its header. */
export const rows = (page, label) =>
  page
    .getByRole("group", { name: label, exact: true })
    .locator("tbody tr")
    .evaluateAll((all) => all.map((row) => [...row.cells].map((cell) => cell.textContent)));

/** The accuracies of the float model, the baseline and the main run. */
export const shown = (page) => page.locator(".accuracy").allTextContents();

export const alert = (page) => page.getByRole("alert").textContent();

export const percent = (share) => `${(100 * share).toFixed(2)}%`;

export const accuracies = (report) => [report.float_accuracy, report.baseline.accuracy, report.accuracy].map(percent);

export function cli(line) {
  const flags = [...line.split(" "), "--device", "cpu", "--json"];
  return JSON.parse(execFileSync(binary, flags, { cwd: scratch, env, maxBuffer: 1 << 28, stdio: "pipe" }));
}

/** Writes a file where `cli` runs, and returns its path. */
export function scratchFile(name, contents) {
  mkdirSync(dirname(join(scratch, name)), { recursive: true });
  writeFileSync(join(scratch, name), contents);
  return join(scratch, name);
}

/** These follow from the float model's scores, whose last digits depend on the instruction set. */
const AGAINST_FLOAT = /divergence|_db$|rmse$|against_float|gain|float\/confidence/;

/** Equal, but for the last digits of sums whose order depends on the instruction set. */
export function assertSame(found, expected, path = "") {
  if (typeof expected === "number" && !Number.isInteger(expected)) {
    const tolerance = AGAINST_FLOAT.test(path) ? 1e-3 : 1e-6;
    assert.ok(Math.abs(found - expected) <= tolerance * Math.abs(expected), `${path}: ${found} for ${expected}`);
  } else if (typeof expected === "object" && expected !== null) {
    assert.deepEqual(Object.keys(found), Object.keys(expected), path);
    for (const key of Object.keys(expected)) assertSame(found[key], expected[key], `${path}/${key}`);
  } else {
    assert.equal(found, expected, path);
  }
}

/** Asserts that the page's export is the command line's document, device apart, and returns that. */
export async function assertMatches(page, line) {
  const [found, expected] = [await exported(page), cli(line)];
  assertSame({ ...found, device: null }, { ...expected, device: null });
  return expected;
}
