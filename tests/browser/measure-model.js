// Opens a model and a folder of data in the page, downloads the ONNX file, and prints the time and memory.
// Usage: node measure-model.js MODEL FOLDER

import { download, exported, open, settled, start } from "./harness.js";
import { exposeMemory, memory } from "./memory.js";

const [model, folder] = process.argv.slice(2);
const site = await start();
await site.visit(
  "?device=cpu&limit=1",
  async (page) => {
    await settled(page);
    const began = Date.now();
    await open(page, "Open a folder", folder);
    await open(page, "Open a model", model);
    await page.getByText("More settings").click();
    await page.getByRole("combobox", { name: "Images to score" }).selectOption({ label: "All" });
    await settled(page);
    const { float_accuracy, accuracy, agreement, samples } = await exported(page);
    const seconds = (Date.now() - began) / 1000;
    const onnx = await download(page, page.getByRole("button", { name: "Download ONNX" }), null);
    console.log({ float_accuracy, accuracy, agreement, samples, seconds, onnx: onnx.length }, await memory(page));
  },
  { prepare: exposeMemory },
);
await site.stop();
