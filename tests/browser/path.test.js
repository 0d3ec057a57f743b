// The four steps, where they must not lead on. stories.test.js follows them to the end.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import {
  alert,
  choose,
  cli,
  download,
  dropAndWait,
  enter,
  exported,
  press,
  repository,
  scratch,
  scratchFile,
  settled,
  start,
  visitTab,
} from "./harness.js";

const site = await start();
after(() => site.stop());

const fixture = (name) => scratchFile(name, readFileSync(repository(`tests/fixtures/${name}`)));
const button = (page) => page.getByRole("button", { name: /^Download / });

test("no file is offered while a model waits, or under a target that cannot hold it", () =>
  site.visit("?view=path&step=download&limit=20&device=cpu", async (page) => {
    await settled(page);
    assert.match(await page.locator(".path").innerText(), /built-in lenet-fashion, and no model of yours/);
    await dropAndWait(page, [fixture("listener.onnx")]);
    assert.equal(await page.locator("h1").textContent(), "listener.onnx is waiting for its data.");
    assert.deepEqual([await button(page).count(), await alert(page)], [0, ""]);
    await dropAndWait(page, [fixture("listener.npz")]);
    assert.ok(await button(page).isEnabled());

    await visitTab(page, "Target");
    await choose(page, "Where will this run?", "Plain C");
    await press(page, "Next: Download");
    assert.match(await page.locator("#budget").textContent(), /give no file/);
    assert.ok(await button(page).isDisabled());
  }));

test("the command saves the file that a budget led to, and the map shows that model", () =>
  site.visit("?view=path&step=target&bits=8&target=onnx&limit=100&calibration=100&device=cpu", async (page) => {
    await settled(page);
    await enter(page, "Largest file", "36");
    await press(page, "Next: Download");
    const command = await page.locator("#command").textContent();
    const { sums_digest } = cli(command.replace(/^clipscope | --device cpu/g, ""));
    const onnx = await download(page, button(page), null);
    assert.ok(onnx.length <= 36_000 && onnx.equals(readFileSync(join(scratch, command.split(" ").at(-1)))));
    await press(page, "The map of its layers");
    assert.equal((await exported(page)).sums_digest, sums_digest);
  }));
