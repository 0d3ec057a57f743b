// BERT's experiments in the page.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { alert, bundled, csv, open, percent, pick, press, rows, scratchFile, settled, start } from "./harness.js";

const site = await start();
after(() => site.stop());

const heading = (page) => page.getByRole("heading", { level: 1 }).textContent();
const clipOf = (tensor, method) => tensor.choices.find((choice) => choice.method === method).clip;

test("the scored model shows each run's F1, beside the paper's Table 5", () =>
  site.visit("?view=experiments&experiment=distilbert", async (page) => {
    await settled(page);
    const [{ runs }, table] = [bundled("distilbert"), await rows(page, "Results by model, bits and method")];
    for (const { quantization: it, without_training: result, data } of runs.filter((run) => run.quantization)) {
      const name = it.method === "max" ? "max-scaling" : "OCTAV";
      const row = table.find(([, bits, method]) => bits === `${it.weight_bits} bits` && method === name);
      assert.deepEqual(row.slice(4, 6), [result.f1, result.accuracy].map(percent));
      assert.ok(data.questions.test.questions >= 200);
    }
    assert.equal((await csv(page, "F1 by width")).length, 1 + runs.length);
    assert.deepEqual((await rows(page, "Published accuracies"))[0].slice(0, 3), ["Base, 4 bits", "84.51%", "11.51%"]);
  }));

test("the short fine-tuning says that it is short, and its loss falls", () =>
  site.visit("?view=experiments&experiment=bert-short", async (page) => {
    await settled(page);
    assert.match(await page.locator(".about").first().textContent(), /short run/);
    const lines = (await csv(page, "training loss over training")).filter((line) => line.startsWith("OCTAV,"));
    const losses = lines.map((line) => Number(line.split(",")[2]));
    assert.ok(losses.length >= 20 && Math.max(...losses.slice(-5)) < Math.min(...losses.slice(0, 3)), `${losses}`);
  }));

test("a tensor on which the sweep disagrees opens in the Tensor lab, and its link does too", async () => {
  const { tensors } = bundled("bert-calibration");
  const ratio = (tensor) => clipOf(tensor, "sweep") / clipOf(tensor, "octav");
  const apart = tensors.filter((tensor) => ratio(tensor) > 1.5).sort((a, b) => ratio(b) - ratio(a));
  const tensor = apart.find(({ role }) => role === "input");
  const assertOpen = async (page) => {
    const lede = await page.locator(".lede").textContent();
    assert.ok(lede.includes(`“${tensor.name}” has ${tensor.values.toLocaleString("en")} values`), lede);
    const [, clip] = (await rows(page, "Each method's choice")).find(([method]) => method === "OCTAV");
    assert.ok(Math.abs(clip / clipOf(tensor, "octav") - 1) < 0.05, clip);
  };
  let link;
  await site.visit("?view=experiments&experiment=bert-calibration", async (page) => {
    await settled(page);
    assert.ok((await heading(page)).includes(`on ${apart.length} of ${tensors.length} tensors`));
    const names = (await rows(page, "Where the sweep disagrees")).map(([name]) => name);
    assert.deepEqual(
      names,
      apart.map(({ name }) => name),
    );
    assert.equal((await rows(page, "Calibration times")).length, 2);
    await pick(page, "Tensors", "Weights");
    assert.equal((await csv(page, "weights clip by tensor")).length, 1 + 72 * 6);
    await press(page, `Open ${tensor.name} in the Tensor lab`);
    await assertOpen(page);
    link = new URL(page.url()).search;
  });
  await site.visit(link, async (page) => {
    await settled(page);
    await assertOpen(page);
  });
});

test("a damaged histogram, or a link to a file that is not open, gets a message", () =>
  site.visit("?view=lab&experiment=own&recorded=x", async (page) => {
    await settled(page);
    assert.match(await alert(page), /came from a calibration/);
    const document = bundled("bert-calibration");
    const tensor = document.tensors.find(({ histogram }) => histogram);
    tensor.name = "<b>mine</b>";
    tensor.histogram.counts.fill(0);
    await page.goto(`${site.address}?view=experiments`);
    await open(page, "Open experiment files (JSON)", scratchFile("mine.json", JSON.stringify(document)));
    await press(page, "Open <b>mine</b> in the Tensor lab");
    assert.match(await alert(page), /<b>mine<\/b>: its histogram is damaged/);
  }));
