// The built binary's own server and a browser that Puppeteer drives: a stock Firefox over WebDriver BiDi, or Chromium.

import assert from "node:assert/strict";
import { mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import puppeteer from "puppeteer-core";
import { isForeign, nameHub, repository, scratch, serve } from "./harness.js";

export const executablePath = process.env.CLIPSCOPE_FIREFOX;

const downloads = join(scratch, "downloads");

const PATIENCE = Number(process.env.CLIPSCOPE_PATIENCE ?? 240) * 1000;

/** On Linux WebGPU is off by default, and software adapters are on a blocklist. */
const WEBGPU = { "dom.webgpu.enabled": true, "dom.webgpu.workers.enabled": true, "gfx.webgpu.ignore-blocklist": true };

/** Firefox's own reasons to use the network. */
const QUIET = {
  "app.normandy.enabled": false,
  "app.update.disabledForTesting": true,
  "browser.newtabpage.enabled": false,
  "browser.region.network.url": "",
  "browser.safebrowsing.downloads.remote.enabled": false,
  "browser.topsites.contile.enabled": false,
  "datareporting.healthreport.uploadEnabled": false,
  "datareporting.policy.dataSubmissionEnabled": false,
  "dom.push.connection.enabled": false,
  "extensions.systemAddon.update.enabled": false,
  "extensions.update.enabled": false,
  "media.gmp-manager.updateEnabled": false,
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
  "network.trr.mode": 5,
  "services.settings.server": "data:,#remote-settings-dummy/v1",
  "toolkit.telemetry.enabled": false,
};

/** A later Firefox may find new reasons, so it resolves no names and has our server, which forwards nothing, as its proxy. */
const confinedTo = ({ hostname, port }) => ({
  "network.dns.disabled": true,
  "network.proxy.allow_bypass": false,
  "network.proxy.failover_direct": false,
  "network.proxy.type": 1,
  "network.proxy.http": hostname,
  "network.proxy.http_port": Number(port),
  "network.proxy.ssl": hostname,
  "network.proxy.ssl_port": Number(port),
});

const SAVING = { "browser.download.dir": downloads, "browser.download.folderList": 2 };

export async function start(name = "firefox") {
  const { server, address } = await serve(process.env.CLIPSCOPE_BIN ?? repository("target/debug/clipscope"));
  const isFirefox = name === "firefox";
  const browser = await puppeteer.launch({
    browser: name,
    executablePath: isFirefox ? executablePath : (process.env.CLIPSCOPE_CHROMIUM ?? "/usr/bin/chromium"),
    args: isFirefox ? [] : ["--disable-quic", ...(process.getuid?.() === 0 ? ["--no-sandbox"] : [])],
    timeout: PATIENCE,
    protocolTimeout: PATIENCE,
    defaultViewport: { width: 1440, height: 900 },
    // A release build ignores `services.settings.server` without this variable.
    env: { ...process.env, MOZ_REMOTE_SETTINGS_DEVTOOLS: "1" },
    extraPrefsFirefox: { ...WEBGPU, ...QUIET, ...SAVING, ...confinedTo(new URL(address)) },
  });
  return {
    /** Runs `body` on a page with empty storage, which must raise no error and ask no other origin than any `hub` for anything. */
    async visit(query, body, { prepare, hub } = {}) {
      const saving = isFirefox ? {} : { downloadBehavior: { policy: "allow", downloadPath: downloads } };
      const context = await browser.createBrowserContext(saving);
      const page = await context.newPage();
      page.setDefaultTimeout(PATIENCE);
      const faults = [];
      page.on("pageerror", (error) => faults.push(String(error)));
      page.on("request", (request) => isForeign(request.url(), [address, hub]) && faults.push(request.url()));
      if (hub) await page.evaluateOnNewDocument(nameHub, hub);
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
      server.kill();
    },
  };
}

/** Waits until the page has answered its settings and drawn the answer. */
export async function settled(page) {
  const frames = () => page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));
  await frames();
  await page.waitForSelector("main[aria-busy=false]");
  await frames();
  await frames();
}

export const texts = (page, selector) => page.$$eval(selector, (all) => all.map((one) => one.textContent));

/** BiDi cannot drag from outside the window, so the event is made in the page. */
export function drop(page, path) {
  const dispatch = (main, name, base64) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([Uint8Array.fromBase64(base64)], name));
    main.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
  };
  return page.$eval("main", dispatch, basename(path), readFileSync(path, "base64"));
}

/** Presses a button, and returns the file that the browser saves. */
export const download = async (page, button) => (await downloadAll(page, button, 1))[0][1];

/** The same for so many files, each with its name. */
export async function downloadAll(page, button, count) {
  rmSync(downloads, { recursive: true, force: true });
  mkdirSync(downloads);
  await page.locator(`::-p-aria(${button}[role="button"])`).click();
  // Puppeteer reports no downloads in Firefox, which keeps the name with an empty file until a .part file is whole.
  for (const begun = Date.now(); Date.now() - begun < PATIENCE; await pause(50)) {
    const names = readdirSync(downloads);
    if (names.length !== count || names.some((name) => /^\.|\.(part|crdownload)$/.test(name))) continue;
    const files = names.map((name) => [name, readFileSync(join(downloads, name))]);
    if (files.every(([, contents]) => contents.length > 0)) return files;
  }
  throw new Error(`"${button}" saved no file`);
}
