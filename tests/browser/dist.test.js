// What `cargo xtask dist` writes. `cargo xtask test` makes both from its own build, and names them.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { basename, extname, join } from "node:path";
import { test } from "node:test";
import { accuracies, choose, cli, pick, rows, scratch, settled, shown, start } from "./harness.js";

const { CLIPSCOPE_SITE: folder, CLIPSCOPE_ARCHIVE: archive } = process.env;
const SUB_PATH = "/some one/clipscope/";

/** As plain as a server gets: it does not even know the type of WASM. */
async function serveFolder() {
  const types = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css" };
  const missed = [];
  const server = createServer(async (request, response) => {
    const path = decodeURIComponent(new URL(request.url, "http://localhost").pathname);
    const name = path.slice(SUB_PATH.length) || "index.html";
    const bytes = path.startsWith(SUB_PATH) && (await readFile(join(folder, name)).catch(() => null));
    if (!bytes) missed.push(path);
    response.writeHead(bytes ? 200 : 404, { "content-type": types[extname(name)] ?? "application/octet-stream" });
    response.end(bytes || "");
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return { address: `http://127.0.0.1:${server.address().port}${encodeURI(SUB_PATH)}`, missed };
}

test("the site works under a sub-path of a plain file server", { skip: !folder && "no CLIPSCOPE_SITE" }, async (t) => {
  const { address, missed } = await serveFolder();
  const site = await start({ address });
  t.after(() => site.stop());
  await site.visit("?limit=300", async (page) => {
    await settled(page);
    await pick(page, "Weight bits", "3");
    const report = cli("quantize --plain --weight-bits 3 --activation-bits 4 --limit 300 --baseline max");
    assert.deepEqual(await shown(page), accuracies(report));
    assert.equal(page.url(), `${address}?weight-bits=3&limit=300`);

    await page.goto(`${address}?view=experiments`);
    await choose(page, "Experiment", "ResNet-20 retrained");
    assert.ok((await rows(page, "Results by model, bits and method")).some((row) => row[2] === "static OCTAV"));
  });
  assert.deepEqual(missed, []);
});

test("the archive's binary needs no other file", { skip: !archive && "no CLIPSCOPE_ARCHIVE" }, async (t) => {
  execFileSync("tar", ["-xzf", archive, "-C", scratch]);
  const root = join(scratch, basename(archive, ".tar.gz"));
  assert.deepEqual(readdirSync(join(root, "completions")).length, 4);
  for (const [, link] of readFileSync(join(root, "README.md"), "utf8").matchAll(/\]\(([^:#)]+)[#)]/g)) {
    assert.ok(readFileSync(join(root, link)).length > 0, link);
  }

  const notices = readFileSync(join(root, "THIRD-PARTY.txt"), "utf8");
  for (const name of ["leptos", "clap", "burn-flex"]) assert.match(notices, new RegExp(`^${name}  \\d.*MIT`, "m"));
  assert.match(notices, /Permission is hereby granted/);
  assert.doesNotMatch(notices, /^(proptest|clipscope-\w+) /m);

  const program = join(root, "clipscope");
  const flags = "quantize --plain --bits 4 --limit 300 --baseline max --device cpu --json".split(" ");
  const report = JSON.parse(execFileSync(program, flags, { cwd: root }));
  const site = await start({ program });
  t.after(() => site.stop());
  await site.visit("?limit=300", async (page) => {
    await settled(page);
    assert.deepEqual(await shown(page), accuracies(report));
  });
});
