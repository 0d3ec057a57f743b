// The tensor lab against `clipscope clip`.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import {
  assertMatches,
  choose,
  download,
  enter,
  exported,
  open,
  pick,
  press,
  repository,
  rows,
  scratchFile,
  settled,
  start,
} from "./harness.js";

const site = await start();
after(() => site.stop());

test("the command under the result gives the same document", () =>
  site.visit("?view=lab&sample=relu&unsigned=true&lab-bits=3&first-guess=2", async (page) => {
    await settled(page);
    await page.getByText("The same on the command line").click();
    const command = page.locator("#command", { hasText: "clipscope" });
    await assertMatches(page, (await command.textContent()).replace("clipscope ", ""));
  }));

test("every sample gives the command line's explanation", () =>
  site.visit("?view=lab", async (page) => {
    await pick(page, "Bits", "3");
    for (const [label, flags] of [
      ["Laplace", "laplace"],
      ["Student-t", "student-t"],
      ["After ReLU", "relu --unsigned"],
      ["Sparse", "sparse"],
      ["Gaussian", "gaussian"],
      ["Far outliers", "outliers"],
    ]) {
      await choose(page, "Tensor", label);
      const { choices } = (await assertMatches(page, `clip sample:${flags} --bits 3 --explain`)).tensors[0].explanation;
      assert.deepEqual(
        (await rows(page, "Each method's choice")).map((row) => Number(row[1])),
        choices.map(({ clip }) => Number(clip.toPrecision(3))),
      );
    }
    assert.match(await page.locator("h1").textContent(), /times max-scaling's error/);
  }));

test("the recursion steps from any first guess to the same root", () =>
  site.visit("?view=lab", async (page) => {
    await settled(page);
    const position = () => page.locator("#iterate").textContent();
    const root = (await position()).split(": ")[1];
    await enter(page, "First guess", "0.05");
    const { iterates } = (await assertMatches(page, "clip sample:gaussian --bits 4 --explain --first-guess 0.05"))
      .tensors[0].explanation;
    for (const [nth, { clip }] of iterates.entries()) {
      if (nth > 0) await press(page, "Step");
      assert.equal(await position(), `Iterate ${nth + 1} of ${iterates.length}: clip ${clip.toPrecision(3)}`);
    }
    assert.ok((await position()).endsWith(root));

    const slopes = await download(page, page.getByRole("button", { name: "Save as CSV: Gradient estimators" }));
    const [value, ste, pwl, mad] = slopes.trim().split("\n").at(-1).split(",").map(Number);
    assert.deepEqual([ste, pwl, mad.toFixed(4)], [1, 0, (iterates.at(-1).clip / value).toFixed(4)]);
  }));

test("the user's own tensors, and timing them", () =>
  site.visit("?view=lab", async (page) => {
    const file = scratchFile("own.safetensors", readFileSync(repository("www/models/lenet-cifar10.safetensors")));
    await open(page, "Open a tensor", file);
    await choose(page, "Tensor", "fc1.weight");
    await assertMatches(page, "clip own.safetensors --tensor fc1.weight --bits 4 --explain");

    const header = "{'descr': '<f4', 'fortran_order': False, 'shape': (4,), }\n";
    const npy = (values) =>
      Buffer.concat([
        Buffer.from(`\x93NUMPY\x01\x00${String.fromCharCode(header.length)}\x00${header}`, "latin1"),
        Buffer.from(new Float32Array(values).buffer),
      ]);
    for (const values of [
      [0, 0, 0, 0],
      [2, 2, 2, -2],
      [1e20, -3e20, 0, 2e19],
    ]) {
      await open(page, "Open a tensor", scratchFile("own.npy", npy(values)));
      await assertMatches(page, "clip own.npy --bits 4 --explain");
      assert.doesNotMatch(await page.locator("main").innerHTML(), /NaN|\binf\b/);
    }

    await choose(page, "Tensor", "Gaussian");
    await press(page, "Time them");
    await pick(page, "Counts", "Log");
    const { timing } = (await exported(page)).tensors[0];
    assert.deepEqual(
      (await rows(page, "Times")).map((row) => parseFloat(row[2])),
      [timing.max_seconds, timing.octav_seconds, timing.sweep_seconds].map((seconds) =>
        Number((seconds / timing.octav_seconds).toPrecision(3)),
      ),
    );
  }));
