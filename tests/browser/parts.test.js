// The code that is fetched only when it is needed.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { cli, drop, dropAndWait, exported, press, repository, settled, start, visitTab } from "./harness.js";

const site = await start();
after(() => site.stop());

const [model, data] = ["onnx", "npz"].map((ending) => repository(`tests/fixtures/upscaler.${ending}`));

test("the first screen fetches neither part of the rest, and a tab and a file fetch one each", () => {
  const fetched = [];
  const note = (request) => fetched.push(...(request.url().match(/\w+_rest(?=\.\w+\.wasm)/) ?? []));
  const body = async (page) => {
    await settled(page);
    assert.deepEqual(fetched, []);
    await visitTab(page, "Inspect");
    await visitTab(page, "Images");
    assert.deepEqual(fetched, ["page_rest"]);
    await dropAndWait(page, [model, data]);
    await page.waitForURL(/model=upscaler/);
    assert.deepEqual(fetched, ["page_rest", "worker_rest"]);
  };
  return site.visit("?limit=100", body, { prepare: (page) => page.context().on("request", note) });
});

test("a part that cannot be fetched gives a message, and is fetched at the next try", () =>
  site.visit("?limit=100", async (page) => {
    const complaint = () => page.getByRole("alert").filter({ hasText: /could not be fetched/ });
    await settled(page);
    await page.context().route("**/worker_rest.*.wasm", (route) => route.abort(), { times: 1 });
    await drop(page, [model, data]);
    await complaint().waitFor();
    await dropAndWait(page, [model, data]);
    await page.waitForURL(/model=upscaler/);
    await settled(page);

    await page.context().route("**/page_rest.*.wasm", (route) => route.abort(), { times: 1 });
    await visitTab(page, "Inspect");
    await complaint().waitFor();
    await press(page, "Try again");
    await page.getByRole("combobox", { name: "Layer" }).waitFor();
    assert.equal(await complaint().count(), 0);
    assert.equal((await exported(page)).sums_digest, cli(`quantize ${model} --data ${data}`).sums_digest);
  }));
