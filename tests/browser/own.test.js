// From the user's own model and images to an ONNX file.

import assert from "node:assert/strict";
import { copyFileSync, readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { after, test } from "node:test";
import {
  alert,
  assertMatches,
  choose,
  cli,
  download,
  drop,
  dropAndWait,
  enter,
  exported,
  open,
  pick,
  press,
  radio,
  repository,
  scratch,
  scratchFile,
  settled,
  shown,
  start,
} from "./harness.js";
import { labels, ownModel, pixels } from "./samples.js";

const site = await start();
after(() => site.stop());

const fixture = (name) => scratchFile(name, readFileSync(repository(`tests/fixtures/${name}`)));

/** Five classes of PNG and JPEG in mixed sizes, drawn by the browser, among strays. */
async function pets(page) {
  const images = await page.evaluate(() =>
    Array.from({ length: 120 }, (_, nth) => {
      const canvas = Object.assign(document.createElement("canvas"), { width: 20 + (nth % 7), height: 31 - (nth % 9) });
      const context = canvas.getContext("2d");
      for (let stripe = 0; stripe < 6; stripe++) {
        context.fillStyle = `hsl(${nth * 47 + stripe * 90} 80% ${20 + ((nth * stripe) % 60)}%)`;
        context.fillRect((nth * stripe) % 11, stripe * 5, 30, 9);
      }
      return canvas.toDataURL(nth % 2 ? "image/png" : "image/jpeg").split(",")[1];
    }),
  );
  for (const [nth, image] of images.entries()) {
    const name = ["=cat", "<i>dog", "eel", "fox", "gnu"][nth < 104 ? 2 : nth % 5];
    scratchFile(`pets/${name}/${nth}.${nth % 2 ? "PNG" : "jpg"}`, Buffer.from(image, "base64"));
  }
  scratchFile("pets/eel/Thumbs.db", "stray");
  return join(scratch, "pets");
}

test("a dropped model and folder give the command line's result and its ONNX file", () =>
  site.visit("?limit=100&device=cpu", async (page) => {
    await settled(page);
    await drop(page, [fixture("dynamo.onnx"), fixture("dynamo.onnx.data"), await pets(page)]);
    // This model has never been trained, so its answers show nothing.
    await page.getByText("does not fit pets in any usual way").waitFor();
    await page.getByLabel("Your std").fill("0.5");
    await enter(page, "Your mean", "0.5");
    await page.getByText("Here dynamo.onnx").waitFor();
    await settled(page);
    assert.ok(await radio(page, "Format", "int8").isChecked());
    const line = "quantize dynamo.onnx --data pets --baseline max --limit 100 --histograms";
    await assertMatches(page, `${line} --mean 0.5`);

    await page.getByText("Preprocessing", { exact: true }).click();
    await enter(page, "Resize", "20");
    await enter(page, "Mean", "[0.4, 0.5, 0.6]");
    await pick(page, "Colour order", "BGR");
    await pick(page, "Bias correction", "On");
    await open(page, "Open a list of classes", scratchFile("order.txt", "gnu\nfox\neel\n<i>dog\n=cat\n"));
    await assertMatches(
      page,
      `${line} --resize 20 --mean 0.4,0.5,0.6 --bgr --bias-correction --classes order.txt --out q.onnx`,
    );
    assert.equal(await page.getByRole("img", { name: "The first image" }).getAttribute("width"), "16");
    assert.match(await page.locator(".lead").textContent(), /Bias correction: .* without it/);
    const onnx = await download(page, page.getByRole("button", { name: "ONNX", exact: false }).first(), "base64");
    assert.ok(onnx === readFileSync(join(scratch, "q.onnx"), "base64"));

    await settled(page);
    await page.getByRole("link", { name: "Images" }).click();
    await settled(page);
    assert.equal(await page.locator("main i").count(), 0);
    assert.match(await download(page, page.getByRole("button", { name: "Save as CSV: Confusion" })), /\n'=cat,/);

    await enter(page, "Crop", "9");
    assert.match(await alert(page), /it takes 3×16×16 images, and these are 3×9×9/);
    await press(page, "Back to the last result");
    assert.deepEqual([await alert(page), (await exported(page)).data.resize], ["", "20"]);
  }));

test("a folder of WebP files and a list of classes that come with a model are all used", () =>
  site.visit("?device=cpu", async (page) => {
    const encoded = await page.evaluate(
      (grey) =>
        Array.from({ length: grey.length / 784 }, (_, nth) => {
          const canvas = Object.assign(document.createElement("canvas"), { width: 28, height: 28 });
          const rgba = grey.slice(784 * nth, 784 * (nth + 1)).flatMap((value) => [value, value, value, 255]);
          canvas.getContext("2d").putImageData(new ImageData(Uint8ClampedArray.from(rgba), 28), 0, 0);
          return canvas.toDataURL("image/webp", 1).split(",")[1];
        }),
      [...pixels.subarray(0, 784 * 150)],
    );
    const names = [..."jihgfedcba"];
    for (const [nth, image] of encoded.entries())
      scratchFile(`webp/${names[labels[nth]]}/${nth}.webp`, Buffer.from(image, "base64"));
    await settled(page);
    await dropAndWait(page, [ownModel(), join(scratch, "webp"), scratchFile("labels.txt", names.join("\r\n"))]);
    const report = await assertMatches(
      page,
      "quantize own.safetensors --data webp --classes labels.txt --baseline max --histograms",
    );
    assert.ok(report.float_accuracy > 0.85 && (await alert(page)) === "");
  }));

test("a model that cannot run says why, and one that needs other data waits for it", () =>
  site.visit("?limit=100", async (page) => {
    await settled(page);
    await open(page, "Open a model", fixture("dynamo.onnx"));
    assert.match(await alert(page), /external data file "dynamo.onnx.data" is missing/);
    await open(page, "Open a model", fixture("keras-15.onnx"));
    assert.match(await alert(page), /keras-15.onnx does not fit fashion-mnist/);
    await open(page, "Open a folder", await pets(page));
    await page.getByLabel("Your std").fill("0.5");
    await enter(page, "Your mean", "0.5");
    await press(page, "Use images scaled to 16 and cropped, with no transparency");
    const { model, data } = await exported(page);
    assert.deepEqual([await alert(page), model.name, data.name], ["", "keras-15.onnx", "pets"]);

    await open(page, "Open a model", fixture("pytorch-answers.safetensors"));
    assert.match(await alert(page), /not those of a built-in architecture.* in the Tensor lab.*torch.onnx.export/s);
    assert.equal((await exported(page)).kind, "clip");
  }));

test("a fetched data set is on offer, and images without labels give the agreement", async () => {
  const folder = repository("www/data/fashion-mnist");
  for (const name of readdirSync(folder)) copyFileSync(join(folder, name), scratchFile(`cache/data/mnist/${name}`, ""));
  await site.visit("?limit=100", async (page) => {
    await settled(page);
    await choose(page, "Data", "mnist");
    await assertMatches(page, "quantize --plain --data mnist --bits 4 --baseline max --limit 100 --histograms");

    const eels = join(await pets(page), "eel");
    await open(
      page,
      "Open data",
      readdirSync(eels).map((name) => join(eels, name)),
    );
    const { accuracy, agreement } = await exported(page);
    assert.deepEqual([accuracy, (await shown(page))[2]], [null, `${(100 * agreement).toFixed(2)}%`]);
    assert.match(await page.locator(".samples").last().textContent(), /^agreement/);
  });
});

const { CLIPSCOPE_FIXTURES: fixtures, CLIPSCOPE_DATA: data } = process.env;

test(
  "files from the wild give their listed accuracies",
  { skip: !(fixtures && data) && "needs CLIPSCOPE_FIXTURES" },
  () =>
    site.visit("?device=cpu", async (page) => {
      const wild = (name) => join(fixtures, "wild", name);
      const float = async (name) => {
        await open(page, "Open a model", wild(name));
        assert.equal((await exported(page)).model.name, basename(name));
        return Number.parseFloat((await shown(page))[0]);
      };
      assert.equal(await float("fashion-mlp-opset20-batch1.onnx"), 87.4);
      await open(page, "Open a folder", join(data, "cifar-10-batches-bin"));
      for (const [name, accuracy] of [
        ["lenet-zip.pth", 54.8],
        ["lenet-legacy-cuda.pth", 54.92],
        ["lenet-wide.pth", 56.44],
        ["lenet-opset9-batch1.onnx", 56.39],
      ]) {
        assert.equal(await float(name), accuracy, name);
      }
      assert.ok((await float("lenet-method-not-called.pth")) > 50);

      // All 10,000 take minutes here. The command line scores them, and the page must give its result on a part.
      await page.getByText("More settings").click();
      await choose(page, "Images to score", "The first 200");
      await float("resnet20-dataparallel.th");
      const [found, expected] = [
        await exported(page),
        cli(`quantize ${wild("resnet20-dataparallel.th")} --data ${join(data, "cifar-10-batches-bin")} --limit 200`),
      ];
      for (const key of ["float_accuracy", "sums_digest"]) assert.equal(found[key], expected[key]);
    }),
);
