// Hundreds of random actions that do not wait for each other. After each, what the page shows or saves must be
// what the command line gives for the description beside it. CLIPSCOPE_SEED picks other actions.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { accuracies, assertSame, cli, drop, percent, scratch, scratchFile, settled, start } from "./harness.js";
import { byClass, images, ownModel } from "./samples.js";

const site = await start();
after(() => site.stop());

const ACTIONS = 300;
const ANALYSES =
  / --(histograms|map|ladder|stages|bits-sweep|snr|sensitivity|answers|(inspect|fit-size|trace|trace-output) \S+)/g;

let state = Number(process.env.CLIPSCOPE_SEED ?? 18);
/** Park and Miller's generator. */
const random = () => {
  state = (state * 48271) % 2147483647;
  return state / 2147483647;
};
const oneOf = (all) => all[Math.floor(random() * all.length)];

const documents = new Map();
function documentOf(command) {
  if (!documents.has(command)) documents.set(command, cli(command.replace("clipscope ", "")));
  return documents.get(command);
}

/** Reads the result and its description in one go. If a `button` is named, it is pressed in that same moment. */
const look = (page, button) =>
  page.evaluate((button) => {
    const texts = (selector) => [...document.querySelectorAll(selector)].map((it) => it.textContent);
    document.querySelector(".origin details")?.setAttribute("open", "");
    const [command, saved] = [texts("#command")[0], texts(".exceptions strong")[0]];
    const pressed = [...document.querySelectorAll(".bar button")].find(
      (it) => command && it.textContent === button && !it.disabled,
    );
    pressed?.click();
    const [cards, samples, lede] = [texts(".accuracy"), texts(".samples")[0], texts(".lede")[0]];
    return {
      command,
      saved,
      cards,
      samples: Number(samples?.replace(/\D/g, "")),
      lede,
      isPreview: /nearest rounding/.test(texts("#steps").join()),
      pressed: pressed && button,
    };
  }, button);

/** Each does nothing if its control is not there, and none waits for one. */
function actions(page) {
  const broken = images("broken", byClass);
  scratchFile("broken/9/999.pgm", "P5 28 28 255\n12");
  const files = [
    [ownModel("one.safetensors")],
    [ownModel("two.safetensors", 3)],
    [images("shots", byClass)],
    [ownModel("one.safetensors"), images("later", (nth) => byClass(nth).replace(/\/.*/, `/${299 - nth}`))],
    [broken],
    [scratchFile("README.md", "# Mine\n")],
    [join(scratch, "saved.json")],
  ];
  const operate = (selector) =>
    page.evaluate(
      ([selector, first, second]) => {
        const all = [...document.querySelectorAll(selector)];
        const control = all[Math.floor(first * all.length)];
        if (!(control instanceof HTMLSelectElement)) return control?.click();
        // The checks below know only LeNets.
        const options = [...control.options].slice(1).filter(({ text }) => !/^(mobilenet|upscaler)-/.test(text));
        control.selectedIndex = options[Math.floor(second * options.length)]?.index ?? 0;
        control.dispatchEvent(new Event("change", { bubbles: true }));
      },
      [selector, random(), random()],
    );
  const drag = async () => {
    const [from, to] = [random(), random()];
    const box = await page.evaluate(() => {
      document.querySelector(".plot.draggable")?.scrollIntoView({ block: "center" });
      return document.querySelector(".plot.draggable")?.getBoundingClientRect().toJSON();
    });
    if (!box) return operate(".tabs a:nth-child(3)");
    await page.mouse.move(box.x + (0.2 + 0.7 * from) * box.width, box.y + box.height / 2);
    await page.mouse.down();
    await page.mouse.move(box.x + (0.2 + 0.7 * to) * box.width, box.y + box.height / 2);
    await page.mouse.up();
  };
  const back = () => page.evaluate(() => navigation.canGoBack && history.back());
  const [open, change] = [
    () => drop(page, oneOf(files)),
    () => operate(".controls input[type=radio]:not([name=Device])"),
  ];
  return [
    ...[open, open, change, change, change, drag, drag, drag, back, back],
    () => operate(".controls select:is([aria-label=Method], [aria-label=Model], [aria-label=Data])"),
    () => operate(".panel select, .panel input[name=Tensor]"),
    () => operate(".tabs a:not(:nth-child(5))"),
    () => operate(".exceptions button"),
    ...["Export JSON", "Download ONNX"].flatMap((name) => Array(2).fill(async () => name)),
  ];
}

function assertShownTruly({ command, saved, cards, samples, lede, isPreview }, step) {
  if (saved && samples) {
    const report = JSON.parse(readFileSync(join(scratch, saved), "utf8"));
    assert.deepEqual(cards, [report.float_accuracy, report.accuracy].map(percent), `step ${step}`);
  }
  // A preview says that it is not yet the command's result.
  if (saved || !command || isPreview) return false;
  const report = documentOf(command.replace(ANALYSES, "").replace(/--limit \d+/, `--limit ${samples}`));
  const expected = report.data.labelled
    ? accuracies(report)
    : [1, report.baseline.agreement, report.agreement].map(percent);
  assert.deepEqual(cards, expected, `step ${step}: ${command}`);
  assert.ok(
    lede.includes(`Here ${report.model.name} `) && lede.endsWith(`from ${report.data.name}.`),
    `step ${step}: ${lede}`,
  );
  return true;
}

/** `undefined` where the command line asks a question, as the page then does. */
function exportOf({ command }) {
  const out = "--out expected.onnx --overwrite";
  try {
    const report = cli(`${command.replace("clipscope ", "").replace(ANALYSES, "")} ${out}`);
    const widths = new Set(report.layers.slice(1, -1).map((it) => `${it.weight_grid?.bits}/${it.input_grid?.bits}`));
    const [kept, inputs] = [...widths][0].split("/");
    const weights = kept === "7" && report.settings.target && report.settings.weight_bits === 8 ? "8" : kept;
    const uniform = weights === inputs ? `int${weights}` : `w${weights}a${inputs}`;
    const endings = widths.size > 1 ? ["mixed"] : report.settings.layers ? [uniform, "mixed"] : [uniform];
    const names = endings.map((ending) => `${report.model.name.replace(".safetensors", "")}-${ending}.onnx`);
    return { command, names, bytes: readFileSync(join(scratch, "expected.onnx")) };
  } catch (error) {
    if (error.status !== 2) throw error;
  }
}

test(`after each of ${ACTIONS} impatient actions, the page shows and saves what it describes`, (t) =>
  site.visit("?limit=60&calibration=60", async (page) => {
    cli("quantize --bits 3 --limit 60 --report saved.json");
    const [all, looks, downloads] = [actions(page), [], []];
    page.on("download", (file) => downloads.push(file));
    await settled(page);
    for (let step = 0; step < ACTIONS; step++) {
      const button = await oneOf(all)();
      looks.push(await look(page, typeof button === "string" ? button : undefined));
      // Chromium drops downloads that come faster than ten a second.
      await page.waitForTimeout(looks.at(-1).pressed ? 150 : oneOf([0, 0, 20, 100, 400]));
      if (random() < 0.1) await settled(page);
    }
    await settled(page);
    const checked = [...looks, await look(page)].filter(assertShownTruly).length;

    const asked = (button) => looks.filter((it) => it.pressed === button);
    const came = (ending) => downloads.filter((file) => file.suggestedFilename().endsWith(ending));
    const [reports, models] = [asked("Export JSON"), asked("Download ONNX").flatMap((it) => exportOf(it) ?? [])];
    assert.deepEqual([came(".json").length, came(".onnx").length], [reports.length, models.length]);
    for (const [nth, file] of came(".json").entries()) {
      // The Size tab surveys widths when it has no budget, which no flag asks for.
      const { search: _, ...found } = JSON.parse(readFileSync(await file.path(), "utf8"));
      assertSame(
        { ...found, device: null },
        { ...documentOf(reports[nth].command), device: null },
        reports[nth].command,
      );
    }
    for (const [nth, file] of came(".onnx").entries()) {
      const { command, names, bytes } = models[nth];
      assert.ok(names.includes(file.suggestedFilename()), `${file.suggestedFilename()} for ${command}`);
      assert.ok(readFileSync(await file.path()).equals(bytes), command);
    }
    const drags = new Set(looks.flatMap((it) => it.command?.match(/-clip[^ ,]+/g) ?? [])).size;
    t.diagnostic(
      `${checked} looks at ${documents.size} results, ${drags} dragged clips, ${reports.length} reports, ${models.length} models`,
    );
    assert.ok(checked > ACTIONS / 2 && documents.size > 30 && Math.min(drags, reports.length, models.length) > 0);
  }));
