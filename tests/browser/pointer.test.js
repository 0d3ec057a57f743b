// Clicks, drags and taps land where the user sees them, also while the page is busy.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { cli, download, percent, rows, settled, shown, start, visitTab } from "./harness.js";

const site = await start();
after(() => site.stop());

const changes = (page) => new URL(page.url()).searchParams.getAll("layer");
const curve = (page) => page.getByRole("img", { name: "error against clip" });

/** Holds back the worker's replies while `self.held` is a list, so that a test decides what the page is busy with. */
const holdReplies = (page) =>
  page.addInitScript(() => {
    self.Worker = class extends Worker {
      set onmessage(receive) {
        super.onmessage = (event) => (self.held ? self.held.push(() => receive(event)) : receive(event));
      }
    };
  });
const hold = (page) => page.evaluate(() => Object.assign(self, { held: [] }).held);

async function release(page) {
  await page.waitForFunction(() => self.held.length > 0);
  await page.evaluate(() => {
    const { held } = self;
    self.held = undefined;
    for (const deliver of held) deliver();
  });
  await settled(page);
}

async function pressAt(page, share) {
  await curve(page).scrollIntoViewIfNeeded();
  const box = await curve(page).boundingBox();
  await page.mouse.move(box.x + 0.6 * box.width, box.y + 0.6 * box.height);
  await page.mouse.down();
  await page.mouse.move(box.x + share * box.width, box.y + 0.6 * box.height, { steps: 3 });
}

/** What a calm drag to the same place sets. */
async function calmDrag(query, share) {
  let found;
  await site.visit(query, async (page) => {
    await settled(page);
    await pressAt(page, share);
    await page.mouse.up();
    await settled(page);
    found = changes(page);
  });
  assert.equal(found.length, 1);
  return found;
}

test("a click on a legend entry or an axis label sets no clip", () =>
  site.visit("?view=inspect&limit=100", async (page) => {
    await settled(page);
    for (const text of ["Max-scaling", "measured", "clip", "mean squared error (log scale)"]) {
      await curve(page).scrollIntoViewIfNeeded();
      const box = await curve(page).getByText(text, { exact: true }).boundingBox();
      await page.mouse.click(box.x + box.width / 2, box.y + box.height / 2);
      await settled(page);
      assert.deepEqual(changes(page), [], text);
    }
  }));

test("a drag outlasts a result that arrives under it", async () => {
  const expected = await calmDrag("?view=inspect&limit=100&weight-bits=3", 0.3);
  await site.visit(
    "?view=inspect&limit=100",
    async (page) => {
      await settled(page);
      await hold(page);
      await page.getByRole("radiogroup", { name: "Activation bits" }).getByRole("radio", { name: "5" }).check();
      await pressAt(page, 0.3);
      await release(page);
      await page.mouse.up();
      await settled(page);
      const [found, calm] = [changes(page), expected].map((all) => Number(all[0].split("=")[1]));
      assert.ok(Math.abs(found / calm - 1) < 0.1, `${found} for ${calm}`);
    },
    { prepare: holdReplies },
  );
});

test("a drag straight after a change of layer lands on the new layer", async () => {
  const expected = await calmDrag("?view=inspect&limit=100&inspect-layer=fc2", 0.3);
  await site.visit(
    "?view=inspect&limit=100&inspect-layer=conv2",
    async (page) => {
      await settled(page);
      await hold(page);
      await page.getByRole("combobox", { name: "Layer", exact: true }).selectOption({ label: "fc2" });
      await pressAt(page, 0.3);
      await page.mouse.up();
      assert.deepEqual(changes(page), []);
      await release(page);
      const [found, calm] = [changes(page), expected].map((all) => all[0].split("="));
      assert.ok(found[0] === "fc2:input-clip" && Math.abs(found[1] / calm[1] - 1) < 0.15, `${found} for ${calm}`);
    },
    { prepare: holdReplies },
  );
});

test("Use these widths works straight after typing a budget, and the download says that they are mixed", () =>
  site.visit("?view=blame&limit=100&calibration=100&bits=8", async (page) => {
    await settled(page);
    await page.getByLabel("Budget in kB").fill("17");
    await page.getByRole("button", { name: "Use these widths" }).click();
    await page.waitForURL(/layer=/);
    await settled(page);
    const { fitted } = cli("quantize --plain --limit 100 --calibration 100 --fit-size 17kB").fit_size;
    assert.deepEqual(
      changes(page).map((change) => Number(change.at(-1))),
      fitted.weight_bits,
    );
    assert.equal((await shown(page))[2], percent(fitted.accuracy));
    const saving = page.waitForEvent("download");
    await download(page, page.getByRole("button", { name: "Download ONNX" }));
    assert.equal((await saving).suggestedFilename(), "lenet-fashion-mixed.onnx");
  }));

test("on a phone a tap shows a value and sets nothing, and a table keeps its first column", () =>
  site.visit(
    "?view=inspect&limit=50",
    async (page) => {
      await settled(page);
      for (const [chart, value] of [
        [curve(page), /^clip \d/],
        [page.getByRole("img", { name: "input clip by layer" }), /^fc1/],
      ]) {
        await chart.tap();
        await settled(page);
        assert.match(await page.locator(".tooltip").textContent(), value);
      }
      assert.deepEqual(changes(page), []);

      await visitTab(page, "Bits");
      assert.ok((await rows(page, "Accuracy against bits")).length > 0);
      const [scrolled, offset] = await page.getByRole("group", { name: "Accuracy against bits" }).evaluate((table) => {
        table.scrollLeft = 1000;
        return [
          table.scrollLeft,
          table.querySelector("tbody th").getBoundingClientRect().x - table.getBoundingClientRect().x,
        ];
      });
      assert.ok(scrolled > 100 && Math.abs(offset) < 1, `${offset} after ${scrolled}`);
    },
    { viewport: { width: 390, height: 844 }, hasTouch: true, isMobile: true },
  ));

test("the device in use is in sight on a small laptop", async () => {
  for (const view of ["clips", "lab"]) {
    const check = async (page) => {
      await settled(page);
      const box = await page.locator("#device").filter({ hasText: "WASM SIMD" }).boundingBox();
      assert.ok(box.y + box.height < 800, `${view}: ${box.y}`);
    };
    await site.visit(`?view=${view}&limit=20`, check, { viewport: { width: 1280, height: 800 } });
  }
});
