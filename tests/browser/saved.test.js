// Saved runs in the views of a live one, and all that format version 1 stored.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import axe from "axe-core";
import {
  alert,
  cli,
  csv,
  dropAndWait,
  enter,
  exported,
  percent,
  pick,
  press,
  repository,
  rows,
  scratch,
  scratchFile,
  settled,
  shown,
  start,
  visitTab,
} from "./harness.js";
import { byClass, images } from "./samples.js";

const site = await start();
after(() => site.stop());

const TABS = ["Clips", "Inspect", "Bits", "Blame", "Images", "Speed"];

/** Every chart's drawing, and the tables that are not controls. */
const drawn = (page) =>
  page.locator(".panel").evaluate((panel) => ({
    charts: [...panel.querySelectorAll(".plot > div")].map((plot) => plot.textContent),
    equations: [...panel.querySelectorAll(".equation")].map((line) => line.textContent),
  }));

test("a run that the page saved opens as it was, in every tab", () =>
  site.visit("?limit=100&bits=3&layer=conv2:input-clip=0.5", async (page) => {
    for (const tab of TABS.slice(0, 5)) {
      await visitTab(page, tab);
      const live = [await page.locator("h1").textContent(), await shown(page), await drawn(page)];
      await dropAndWait(page, [scratchFile(`${tab}.json`, JSON.stringify(await exported(page)))]);
      assert.deepEqual([await page.locator("h1").textContent(), await shown(page), await drawn(page)], live, tab);
      assert.equal(
        await page.locator("main :is(select, input[type=number], input[type=range]):visible").count(),
        0,
        tab,
      );
      await press(page, "Leave");
    }
  }));

test("the command line's runs show their analyses and changes, and are compared by what differs", () =>
  site.visit("?view=lab", async (page) => {
    const report = cli(
      "quantize --limit 300 --bits 4 --layer conv2:input-clip=0.5 --ladder --sensitivity --report r.json",
    );
    await settled(page);
    await dropAndWait(page, [join(scratch, "r.json")]);
    assert.match(await page.locator("h1").textContent(), /^At 4 bits, OCTAV with your changes scores/);
    const ladder = (await rows(page, "The ladder")).slice(1);
    assert.deepEqual(
      ladder.map((row) => row[1]),
      report.ladder.map((rung) => percent(rung.accuracy)),
    );
    assert.ok(ladder[1][2].includes(Math.abs(100 * report.ladder[1].against_float.low).toFixed(2)));
    assert.match((await csv(page, "The ladder"))[1], /,octav with changes,/);
    await visitTab(page, "Blame");
    assert.deepEqual(
      (await rows(page, "Each layer's sensitivity")).map((row) => row[1]),
      report.sensitivity.map((layer) => percent(layer.only.accuracy)),
    );
    assert.deepEqual(await exported(page), JSON.parse(readFileSync(join(scratch, "r.json"), "utf8")));

    const other = cli(
      "quantize --limit 300 --bits 4 --granularity tensor --layer conv2:input-clip=0.5 --report other.json",
    );
    await dropAndWait(page, [join(scratch, "other.json")]);
    await page.reload();
    await settled(page);
    assert.deepEqual(
      (await rows(page, "Quantized models")).map((row) => [row[0], row[2]]),
      [
        ["per channel", percent(report.accuracy)],
        ["per tensor", percent(other.accuracy)],
      ],
    );
    await page.evaluate(axe.source);
    for (const tab of ["Compare", ...TABS]) {
      await page.setViewportSize({ width: 380, height: 800 });
      await visitTab(page, tab);
      assert.deepEqual(
        (await page.evaluate(() => self.axe.run())).violations.map(({ id }) => id),
        [],
        tab,
      );
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 380, tab);
    }
  }));

test("without labels every tab speaks of agreement, live and saved", () =>
  site.visit("?limit=100&bits=2", async (page) => {
    await settled(page);
    await dropAndWait(page, [images("days", byClass)]);
    await pick(page, "Labels", "Ignore them");
    const words = async () => (await page.locator("main").innerHTML()).replace(/ (class|id)="[^"]*"/g, "");
    for (const tab of TABS.slice(0, 5)) {
      await visitTab(page, tab);
      const live = await words();
      await dropAndWait(page, [scratchFile(`${tab}.json`, JSON.stringify(await exported(page)))]);
      for (const text of [live, await words()]) {
        assert.equal(text.match(/.{0,40}(accurac|true class|wrong|mistake|correct,).{0,40}/i)?.[0], undefined, tab);
      }
      await press(page, "Leave");
    }
  }));

test("a table of timings is analysed in the page as on the command line", () =>
  site.visit("?limit=20", async (page) => {
    const table = scratchFile("times.csv", "gpus,global_batch,epoch_seconds\n1,256,40\n2,256,22\n4,256,13\n");
    await settled(page);
    await dropAndWait(page, [table]);
    await enter(page, "Samples in an epoch", "50000");
    await enter(page, "Bytes of gradients", "44695848");
    const expected = cli("scale --import times.csv --samples 50000 --gradient-bytes 44695848").rows;
    assert.deepEqual(
      (await rows(page, "Time by workers and batch")).map((row) => row.at(-1)),
      expected.filter((row) => row.workers > 1).map((row) => row.bus_gb_per_second.toFixed(2)),
    );
    assert.ok((await csv(page, "predicted speedup")).length > 10);
  }));

test("every document that 0.2 added opens in each of its tabs", () =>
  site.visit("?limit=20&calibration=20", async (page) => {
    const folder = repository("tests/stored/v2/experiments");
    for (const name of readdirSync(folder)) {
      await settled(page);
      await dropAndWait(page, [`${folder}/${name}`]);
      assert.ok((await page.locator(".panel :is(.plot svg, tbody tr)").count()) > 0, name);
      for (const tab of await page.locator(".tabs a").allTextContents()) {
        await page.getByRole("link", { name: tab, exact: true }).click();
        await settled(page);
      }
      assert.equal(await alert(page), "", name);
      await press(page, "Forget them");
      await page.goto(`${site.address}?limit=20&calibration=20`);
    }
  }));

test("every file and link of format version 1 opens", () =>
  site.visit("?limit=20&calibration=20", async (page) => {
    const stored = (path) => repository(`tests/stored/v1/${path}`);
    const runs = ["images", "bert"].map((run) => `interrupted/${run}/experiment.json`);
    for (const name of [...readdirSync(stored("experiments")).map((name) => `experiments/${name}`), ...runs]) {
      await settled(page);
      await dropAndWait(page, [stored(name)]);
      assert.equal(await alert(page), "", name);
      assert.match(await page.locator(".kept p").getAttribute("title"), new RegExp(`^${name.split("/").at(-1)}$`));
      assert.ok((await page.locator(".panel :is(.plot svg, tbody tr)").count()) > 0, name);
      await press(page, "Forget them");
    }
    for (const name of ["layers", "channels-last", "lenet"]) {
      const { accuracy, data } = JSON.parse(readFileSync(stored(`finished/${name}.json`), "utf8"));
      await page.goto(`${site.address}?limit=${data.scored_samples}`);
      await settled(page);
      await dropAndWait(page, [stored(`finished/${name}.safetensors`), stored("images")]);
      assert.deepEqual([await alert(page), (await shown(page))[2]], ["", percent(accuracy)], name);
    }
    // Those that name files ask for them, and lose no key meanwhile.
    for (const link of readFileSync(stored("links.txt"), "utf8").trim().split("\n")) {
      const query = link.includes("limit=") ? link : `${link}&limit=20`;
      await page.goto(site.address + query);
      await settled(page);
      assert.match(await alert(page), /^$|Drop (it|them|its file) on the page/, link);
      assert.equal(new URL(page.url()).search, query);
    }
  }));
