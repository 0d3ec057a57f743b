// What holds in every view: links, keyboard, accessibility, layout, cancelling and memory.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import axe from "axe-core";
import { accuracies, cli, enter, pick, press, radio, settled, shown, start } from "./harness.js";
import { exposeMemory, makeChanges, memory } from "./memory.js";

const site = await start();
after(() => site.stop());

test("a link restores its view, and Back undoes each change", () =>
  site.visit("?limit=200", async (page) => {
    await settled(page);
    const first = await shown(page);
    await pick(page, "Weight bits", "2");
    await page.getByRole("button", { name: "Inspect fc2" }).click();
    await settled(page);
    assert.equal(new URL(page.url()).search, "?view=inspect&weight-bits=2&limit=200&inspect-layer=fc2");
    const text = await page.locator("main").innerText();
    await page.reload();
    await settled(page);
    assert.equal(await page.locator("main").innerText(), text);

    await page.goBack();
    await page.goBack();
    await settled(page);
    assert.deepEqual(await shown(page), first);
    assert.ok(await radio(page, "Weight bits", "4").isChecked());
    assert.equal(await page.locator(".tabs [aria-current]").textContent(), "Clips");
  }));

test("a bad link is explained, and there is a way on", () =>
  site.visit("?limit=200&weight-bits=12&layer=conv9:float", async (page) => {
    await settled(page);
    assert.match(await page.getByRole("alert").textContent(), /weight-bits was passed over.*no layer "conv9"/);
    await press(page, "Drop the changes to conv9");
    assert.deepEqual(await shown(page), accuracies(cli("quantize --plain --bits 4 --baseline max --limit 200")));

    await page.goto(`${site.address}?limit=200&view=images&image=10000`);
    await settled(page);
    assert.ok(await page.getByRole("button", { name: "JSON" }).isDisabled());
    await press(page, "Show the first image");
    await enter(page, "Image number", "10000");
    assert.equal(await page.locator(".tooltip").textContent(), "Enter a whole number below 10,000.");
    assert.equal(await page.getByLabel("Image number").inputValue(), "0");
  }));

test("a changed control cancels the work before it", () =>
  site.visit(
    "?view=bits",
    async (page) => {
      await page.getByRole("group", { name: "The ladder", exact: true }).locator("tbody").waitFor();
      await page.getByRole("link", { name: "Clips" }).click();
      for (const bits of ["2", "7", "3"]) await radio(page, "Weight bits", bits).check();
      await settled(page);
      assert.deepEqual(await shown(page), accuracies(cli("quantize --plain --bits 4 --weight-bits 3 --baseline max")));
      const sweeps = await page.evaluate(() =>
        self.replies.map((reply) => reply.Quantized?.report.bits_sweep?.length ?? 0),
      );
      assert.ok(sweeps.length > 0 && Math.max(...sweeps) < 42, "the sweep of 42 models ran to its end");
    },
    {
      prepare: (page) =>
        page.addInitScript(() => {
          self.replies = [];
          self.Worker = class extends Worker {
            constructor(...given) {
              super(...given);
              if (given[0] !== "worker.js") return;
              this.addEventListener("message", ({ data }) => {
                if (!(data instanceof MessagePort)) self.replies.push(JSON.parse(data));
              });
            }
          };
        }),
    },
  ));

test("the keyboard works the controls, the terms and the charts, and the pointer finds tooltips", () =>
  site.visit("?limit=200", async (page) => {
    await settled(page);
    const tabTo = async (target) => {
      for (let presses = 0; !(await target.evaluate((it) => it === document.activeElement)); presses++) {
        assert.ok(presses < 80, `Tab never reached ${target}`);
        await page.keyboard.press("Tab");
      }
    };
    const tooltip = page.locator(".tooltip");
    await tabTo(page.getByRole("button", { name: "clip", exact: true }));
    assert.match(await tooltip.textContent(), /largest magnitude/);
    await page.keyboard.press("Escape");
    await tooltip.waitFor({ state: "detached" });

    await tabTo(radio(page, "Weight bits", "4"));
    await page.keyboard.press("ArrowLeft");
    await page.keyboard.press("ArrowLeft");
    await tabTo(page.getByRole("link", { name: "Bits" }));
    await page.keyboard.press("Enter");
    await settled(page);
    assert.match(page.url(), /view=bits&weight-bits=2/);

    const chart = page.getByRole("img", { name: "Accuracy against bits" });
    await tabTo(chart);
    await page.keyboard.press("ArrowRight");
    await page.keyboard.press("ArrowRight");
    assert.match(await tooltip.textContent(), /^Max-scaling at 3 bits\n.*% of 200 images\n.* to .* against float/);
    await page.getByRole("link", { name: "Clips" }).click();
    await settled(page);
    await page.getByRole("img", { name: "conv1 weights" }).hover();
    assert.match(await tooltip.textContent(), /\d+ values?$/);
  }));

for (const view of [
  "clips",
  "map&model=mobilenet-fashion&calibration=20&inspect-layer=block3/expand/conv/Conv",
  "path",
  "path&step=check",
  "path&step=target",
  "path&step=download",
  "outputs&model=upscaler-fashion&calibration=20",
  "inspect",
  "bits",
  "steps&rounding=compensated",
  "blame",
  "size",
  "images",
  "speed",
  "lab",
  "experiments",
  "experiments&experiment=scaling",
]) {
  test(`the ${view} view passes axe and fits the window, light and dark, from 380 to 1,920 pixels`, () =>
    site.visit(`?view=${view}&limit=300`, async (page) => {
      await settled(page);
      await page.evaluate(axe.source);
      await page.locator("details").evaluateAll((all) => all.map((details) => details.toggleAttribute("open")));
      for (const [width, colorScheme] of [
        [1920, "light"],
        [920, "dark"],
        [380, "light"],
        [380, "dark"],
      ]) {
        await page.setViewportSize({ width, height: 900 });
        await page.emulateMedia({ colorScheme });
        await settled(page);
        const { violations } = await page.evaluate(() => self.axe.run());
        assert.deepEqual(
          violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`),
          [],
          `${width} ${colorScheme}`,
        );
        assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width);
      }
    }));
}

test("the theme can be switched, and is remembered", () =>
  site.visit("?view=lab", async (page) => {
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await press(page, "Switch between light and dark");
    await page.reload();
    await settled(page);
    assert.notEqual(await background(), light);
  }));

test("200 changes leave memory flat", () =>
  site.visit(
    "?limit=20",
    async (page) => {
      await settled(page);
      await makeChanges(page, 0, 60, () => settled(page));
      const before = await memory(page);
      await makeChanges(page, 60, 200, () => settled(page));
      const after = await memory(page);
      // Room for allocators' rounding, and for caches to fill. One report kept for each change would exceed it.
      // The worker's size may also jump by a job's buffer, when that fits no hole.
      const slack = { pageWasm: 2e6, workerWasm: 16e6, workerInUse: 1e6, scriptHeap: 5e5, nodes: 100, listeners: 20 };
      for (const [what, room] of Object.entries(slack)) {
        assert.ok(after[what] <= before[what] + room, `${what} grew from ${before[what]} to ${after[what]}`);
      }
    },
    { prepare: exposeMemory },
  ));
