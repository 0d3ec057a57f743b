// Runs of `clipscope train` in the page, as at the end of docs/tour.md. tests/cli/manual.rs runs its commands.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { join } from "node:path";
import { after, test } from "node:test";
import {
  accuracies,
  cli,
  drop,
  percent,
  repository,
  rows,
  scratch,
  scratchFile,
  settled,
  shown,
  start,
} from "./harness.js";

const site = await start();
after(() => site.stop());

const python = process.env.CLIPSCOPE_PYTHON ?? "python3";
const hasRuntime = spawnSync(python, ["-c", "import onnxruntime"]).status === 0;

test("a LeNet of two workers opens, is compared with max-scaling, and leaves as ONNX", async (t) => {
  const train = (method, out) => cli(`train --model lenet --bits 4 --method ${method} --workers 2 --out ${out}`);
  const trained = train("octav", "run");
  train("max", "run-max");
  const onnx = join(scratch, "downloaded.onnx");

  await site.visit("", async (page) => {
    await settled(page);
    await drop(page, [join(scratch, "run")]);
    await page.getByText("this checkpoint was trained with 4-bit weights").waitFor();
    await settled(page);
    assert.deepEqual(await shown(page), accuracies(cli("quantize run --baseline max")));
    assert.equal((await shown(page))[2], percent(trained.integer_accuracy));

    const button = page.getByRole("button", { name: "Download ONNX" });
    const [file] = await Promise.all([page.waitForEvent("download"), button.click()]);
    assert.equal(file.suggestedFilename(), "run-int4.onnx");
    await file.saveAs(onnx);

    await page.getByRole("link", { name: "Experiments" }).click();
    await page.getByRole("heading", { name: /^lenet reaches/i }).waitFor();
    await drop(page, [join(scratch, "run-max")]);
    await page
      .getByRole("cell", { name: /max-scaling/i })
      .first()
      .waitFor();
    assert.equal((await rows(page, "Results by model, bits and method")).length, 2);
  });

  await t.test("ONNX Runtime scores the download as training did", { skip: !hasRuntime && "no onnxruntime" }, () => {
    const script = [repository("tests/peers/score_onnx.py"), onnx, repository("www/data/fashion-mnist")];
    const accuracy = Number(execFileSync(python, ["-B", ...script]));
    t.diagnostic(`${percent(accuracy)} in ONNX Runtime, ${percent(trained.integer_accuracy)} in training`);
    assert.ok(accuracy > 0.6 && Math.abs(accuracy - trained.integer_accuracy) <= 0.002, `${accuracy}`);
  });
});

test("a study's folder opens as experiments in any view", () =>
  site.visit("?limit=20", async (page) => {
    scratchFile("study.toml", "epochs = 1\nlimit = 32\ntest-limit = 20\nbits = [2, 4, 8]\n");
    const { runs } = cli("study study.toml --out study");
    await settled(page);
    await drop(page, [join(scratch, "study")]);
    await page.waitForURL(/view=experiments/);
    await settled(page);
    assert.equal((await rows(page, "Results by model, bits and method")).length, runs.length);
  }));
