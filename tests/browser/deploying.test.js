// Targets, budgets and files that are already quantized, in the page.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { assertMatches, choose, cli, dropAndWait, enter, exported, rows, scratch, settled, start } from "./harness.js";

const site = await start();
after(() => site.stop());

const FLAGS = "--plain --bits 8 --limit 200 --calibration 200";

test("each target's files download as the command line saves them", () =>
  site.visit("?bits=8&limit=200&calibration=200&device=cpu", async (page) => {
    await settled(page);
    for (const [name, target, endings] of [
      ["ONNX Runtime or OpenVINO", "onnx", ["onnx"]],
      ["ONNX Runtime on Arm", "xnnpack", ["onnx"]],
      ["TensorRT", "tensorrt", ["onnx"]],
      ["LiteRT (TensorFlow Lite)", "litert", ["tflite"]],
      ["Plain C", "c", ["c", "h"]],
    ]) {
      await choose(page, "Where will this run?", name);
      const line = `quantize ${FLAGS} --baseline max --histograms --target ${target}`;
      await assertMatches(page, `${line} --out lenet-fashion-int8.${endings[0]}`);
      const files = [];
      const last = page.waitForEvent("download", (file) => files.push(file) === endings.length);
      await page.getByRole("button", { name: /^Download/ }).click();
      await last;
      for (const ending of endings) {
        const file = files.find((it) => it.suggestedFilename() === `lenet-fashion-int8.${ending}`);
        assert.ok(readFileSync(await file.path()).equals(readFileSync(join(scratch, file.suggestedFilename()))), name);
      }
    }
  }));

test("a click on a point takes that model, and a budget finds what the command line does", () =>
  site.visit("?view=size&target=c&bits=8&limit=200&calibration=200&device=cpu", async (page) => {
    await settled(page);
    const { candidates } = (await exported(page)).search;
    assert.equal((await rows(page, "The models that were tried")).length, 5);
    const chart = page.getByRole("img", { name: "Size against closeness" });
    await chart.focus();
    await page.keyboard.press("ArrowRight");
    await page.keyboard.press("ArrowRight");
    const spot = await chart.locator(".spot").boundingBox();
    await page.mouse.click(spot.x + spot.width / 2, spot.y + spot.height / 2);
    await settled(page);
    assert.equal((await exported(page)).file_bytes, candidates[1].file_bytes);

    await enter(page, "Largest file", "20");
    await assertMatches(page, `quantize ${FLAGS} --baseline max --target c --max-size 20kB`);
    assert.match(await page.locator("#budget").textContent(), /keeps the budget/);
    await enter(page, "Largest file", "2");
    assert.match(await page.locator("#budget").textContent(), /No model fits 2,000 bytes/);
  }));

test("a quantized file is scored with its own codes, and is not offered again", () =>
  site.visit("?limit=200&device=cpu", async (page) => {
    await settled(page);
    const first = cli(`quantize ${FLAGS} --out done.onnx`);
    await dropAndWait(page, [join(scratch, "done.onnx")]);
    await page.getByText("Here done.onnx").waitFor();
    await settled(page);
    assert.equal((await exported(page)).sums_digest, first.sums_digest);
    assert.ok(await page.getByRole("button", { name: /^Download/ }).isDisabled());
    assert.ok(await page.getByRole("radiogroup", { name: "Weight bits", exact: true }).isHidden());
  }));
