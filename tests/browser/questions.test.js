// What the files leave open is found or asked, as on the command line.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import {
  alert,
  assertMatches,
  download,
  drop,
  enter,
  exported,
  open,
  press,
  repository,
  scratch,
  scratchFile,
  settled,
  shown,
  start,
} from "./harness.js";
import { images, labels, ownModel } from "./samples.js";

const site = await start();
after(() => site.stop());

test("two columns of labels get a button each, and the answer is in the link", () =>
  site.visit("?device=cpu", async (page) => {
    await settled(page);
    const [before, folder] = [await shown(page), images("table", (nth) => nth)];
    const rows = Array.from({ length: 300 }, (_, nth) => `${nth}.pgm,${labels[nth + 1]},${labels[nth] + 1}\n`);
    scratchFile("table/labels.csv", `file,<b>label</b>,label 2\n${rows.join("")}`);
    await drop(page, [ownModel(), folder]);
    await page.getByText("could hold the labels").waitFor();
    await settled(page);
    assert.deepEqual([await shown(page), await page.locator("header b").count()], [before, 0]);
    assert.doesNotMatch(await alert(page), /--/);

    await page.reload();
    await press(page, 'Take "label 2"');
    assert.equal(await alert(page), "");
    assert.match(page.url(), /labels=label%202/);
    const { float_accuracy, notes } = await exported(page);
    assert.equal(float_accuracy, 218 / 240);
    assert.match(notes.join(), /as counted from 1/);
    assert.doesNotMatch(await page.locator(".lead").textContent(), /--/);
  }));

test("an export waits for the mean and std that no label could show", () =>
  site.visit("?device=cpu", async (page) => {
    await settled(page);
    await drop(page, [ownModel(), images("loose", (nth) => nth)]);
    await page.getByText("Here own.safetensors").waitFor();
    await settled(page);
    const save = page.getByRole("button", { name: "ONNX", exact: false }).first();
    await save.click();
    await page.getByText("nothing says how its input is normalized").waitFor();
    await settled(page);
    await page.getByLabel("Your std").fill("0.5");
    await enter(page, "Your mean", "half");
    assert.match(await alert(page), /The mean: expected a number/);
    await press(page, "Use pixels from −1 to 1");
    await page.getByRole("button", { name: "Use tanh and average pooling" }).waitFor();
    await settled(page);
    const onnx = await download(page, page.getByRole("button", { name: "Use ReLU and max pooling" }), "base64");
    await settled(page);

    const line = "quantize own.safetensors --data loose --baseline max --histograms";
    await assertMatches(page, `${line} --mean 0.5 --std 0.5 --variant relu-max --out loose.onnx`);
    assert.ok(onnx === readFileSync(join(scratch, "loose.onnx"), "base64"));
  }));

test("a list of classes answers a question about their order", () =>
  site.visit("?device=cpu", async (page) => {
    await settled(page);
    await open(
      page,
      "Open a folder",
      images("shifted", (nth) => `${(labels[nth] + 3) % 10}/${nth}`),
    );
    assert.match(await alert(page), /its classes are not numbered as those of lenet-fashion are/);
    await open(page, "Open the model's list of classes", scratchFile("order.txt", "3\n4\n5\n6\n7\n8\n9\n0\n1\n2\n"));
    const { float_accuracy, data } = await exported(page);
    assert.ok(float_accuracy > 0.9 && data.name === "shifted");
  }));

test("typing only the mean leaves the std that was shown", () =>
  site.visit("?device=cpu&limit=200", async (page) => {
    await settled(page);
    // With its first layer moved to match, the built-in model takes pixels from 0 to 1.
    const model = Buffer.from(readFileSync(repository("www/models/lenet-fashion.safetensors")));
    const length = Number(model.readBigUInt64LE());
    const start = (name) => 8 + length + JSON.parse(model.toString("utf8", 8, 8 + length))[name].data_offsets[0];
    for (let nth = 0; nth < 150; nth++) {
      const [at, bias] = [start("conv1.weight") + 4 * nth, start("conv1.bias") + 4 * Math.floor(nth / 25)];
      model.writeFloatLE(model.readFloatLE(bias) - model.readFloatLE(at), bias);
      model.writeFloatLE(2 * model.readFloatLE(at), at);
    }
    await open(page, "Open a model", scratchFile("unit.safetensors", model));
    await page.getByText("Preprocessing", { exact: true }).click();
    assert.equal(await page.getByLabel("Std", { exact: true }).getAttribute("placeholder"), "1");
    await enter(page, "Mean", "0.01");
    const { mean, std } = (await exported(page)).data;
    assert.deepEqual([mean, std], [[0.01], [1]]);
  }));

test("a wrong answer leaves its question open, and a dismissed one takes no list", () =>
  site.visit("?device=cpu", async (page) => {
    await settled(page);
    const folder = images("moved", (nth) => `${(labels[nth] + 3) % 10}/${nth}`);
    const order = scratchFile("order.txt", "3\n4\n5\n6\n7\n8\n9\n0\n1\n2\n");
    await open(page, "Open a folder", folder);
    await open(page, "Open the model's list of classes", scratchFile("short.txt", "3\n4\n"));
    assert.match(await alert(page), /short.txt. As a list it has 2 classes/);
    await drop(page, [order]);
    await page.getByRole("button", { name: "Dismiss" }).waitFor({ state: "detached" });
    await settled(page);
    assert.equal((await exported(page)).data.name, "moved");

    await page.goto(page.url().replace(/\?.*/, "?device=cpu"));
    await settled(page);
    await open(page, "Open a folder", folder);
    await press(page, "Dismiss");
    await drop(page, [scratchFile("classes.txt", "a\nb\nc\nd\ne\nf\ng\nh\ni\nj\n")]);
    await settled(page);
    assert.equal((await exported(page)).data.name, "fashion-mnist");
  }));
