// The map of a network, the examples, and the report in HTML.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import axe from "axe-core";
import {
  assertMatches,
  choose,
  cli,
  download,
  dropAndWait,
  exported,
  percent,
  press,
  scratchFile,
  settled,
  start,
} from "./harness.js";

const site = await start();
after(() => site.stop());

const SMALL = "--limit 50 --calibration 50";
const selected = (page) => page.locator("[aria-selected] .name").textContent();

async function keys(page, ...all) {
  for (const key of all) await page.keyboard.press(key);
  await settled(page);
}

test("the map folds, finds and changes a layer, by pointer and by keyboard", () =>
  site.visit("?view=map&model=mobilenet-fashion&limit=50&calibration=50&device=cpu", async (page) => {
    await settled(page);
    const { map } = await assertMatches(
      page,
      `quantize mobilenet-fashion --plain --bits 4 --baseline max --map ${SMALL}`,
    );
    const layers = map.filter((node) => node.layer !== undefined);
    assert.ok((await page.locator(".node.weighted").count()) < layers.length);
    await press(page, "Unfold all");
    assert.deepEqual(
      await page.locator(".node.weighted .name").allTextContents(),
      layers.map((node) => node.name),
    );
    await press(page, "Fold the repeats");

    const { name } = layers.toSorted((a, b) => a.output_db - b.output_db)[0];
    await press(page, "Go to the noisiest");
    assert.equal(await selected(page), name);
    await choose(page, `Weight bits of ${name}`, "6");
    assert.match(await page.locator("[aria-selected] .bits").textContent(), /^w6/);
    await choose(page, `Method of ${name}`, "Leave in float");
    assert.equal(await page.locator("[aria-selected] .bits").textContent(), "float");

    await page.reload();
    await settled(page);
    assert.equal(await selected(page), name);
    await page.locator(".node.fold").first().click();
    await keys(page, "ArrowLeft");
    const lines = await page.getByRole("treeitem").count();
    await keys(page, "ArrowRight", "ArrowDown");
    assert.ok((await page.getByRole("treeitem").count()) > lines);
    await keys(page, "End", "Enter");
    assert.equal((await exported(page)).inspection.layer, layers.at(-1).name);
  }));

test("a map of 1,000 nodes keeps its names as text, and a key redraws no line", () =>
  site.visit("?limit=20", async (page) => {
    const report = cli(`quantize --plain --map ${SMALL}`);
    const { shape } = report.map[0];
    for (let nth = report.map.length; nth < 1000; nth++) {
      report.map.push({ name: `<img src=x>${nth}`, operator: `"Op${nth}`, inputs: [nth - 1, nth - 3], shape });
    }
    await settled(page);
    await dropAndWait(page, [scratchFile("large.json", JSON.stringify(report))]);
    await page.getByRole("link", { name: "Map", exact: true }).click();
    const last = await page.getByRole("treeitem").filter({ hasText: "<img src=x>999" }).elementHandle();
    await page.getByRole("tree").focus();
    await keys(page, "ArrowDown", "PageDown", "End");
    assert.ok(await last.evaluate((line) => line.isConnected && line.hasAttribute("aria-selected")));
    const [line, tree] = [await last.boundingBox(), await page.getByRole("tree").boundingBox()];
    assert.ok(line.y >= tree.y && line.y + line.height <= tree.y + tree.height + 1);
    assert.equal(await page.locator(".map img").count(), 0);
  }));

test("each example is one click, and is fetched only then", async () => {
  const fetched = [];
  const prepare = (page) => page.context().on("request", (request) => fetched.push(request.url()));
  const models = () => fetched.filter((url) => url.endsWith(".onnx")).map((url) => url.split("/").at(-1));
  await site.visit(
    "?device=cpu",
    async (page) => {
      await settled(page);
      assert.deepEqual(models(), []);
      await page.getByRole("link", { name: /^a MobileNet/ }).click();
      await settled(page);
      const { stages, accuracy, float_accuracy } = await exported(page);
      assert.ok(stages[1].accuracy < float_accuracy - 0.4 && accuracy > float_accuracy - 0.06);
      const claim = `the textbook quantizer gets ${percent(stages[1].accuracy)}, and Clipscope ${percent(accuracy)}.`;
      assert.ok((await page.locator("h1").textContent()).endsWith(claim));
      await page.getByRole("link", { name: /^an upscaler/ }).click();
      await settled(page);
      assert.equal(await page.getByRole("img", { name: "Difference" }).getAttribute("width"), "56");
      assert.deepEqual(models(), ["mobilenet-fashion.onnx", "upscaler-fashion.onnx"]);
    },
    { prepare },
  );
});

test("a report stands alone, passes axe, and its command gives its score", () =>
  site.visit("?view=map&limit=100&device=cpu", async (page) => {
    await settled(page);
    const html = await download(page, page.getByRole("button", { name: "Save a report" }));
    const headline = await page.locator("h1").textContent();
    const requests = [];
    page.on("request", (request) => requests.push(request.url()));
    await page.goto(pathToFileURL(scratchFile("report.html", html)).href);
    assert.deepEqual([requests.length, await page.locator("h1").textContent()], [1, headline]);
    const repeated = cli((await page.locator("code").textContent()).replace(/^clipscope | --device cpu/g, ""));
    assert.ok((await page.locator("table").first().innerText()).includes(percent(repeated.accuracy)));
    assert.ok((await page.getByRole("img").count()) >= 4 && (await page.getByRole("listitem").count()) === 6);
    await page.evaluate(axe.source);
    for (const [width, colorScheme] of [
      [1440, "light"],
      [380, "dark"],
    ]) {
      await page.setViewportSize({ width, height: 900 });
      await page.emulateMedia({ colorScheme });
      const { violations } = await page.evaluate(() => self.axe.run());
      assert.deepEqual(
        violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`),
        [],
      );
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width);
    }
  }));
