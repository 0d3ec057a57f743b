// Models by their names on Hugging Face, from a server on loopback.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { alert, cli, enter, exported, press, repository, scratchFile, settled, start } from "./harness.js";
import { startHub } from "./hub.js";

const [lenet, mobilenet] = ["lenet-fashion.safetensors", "mobilenet-fashion.onnx"].map((name) =>
  readFileSync(repository(`www/models/${name}`)),
);
const processor = JSON.stringify({
  image_processor_type: "ViTImageProcessor",
  do_resize: false,
  image_mean: [0.49],
  image_std: [0.51],
});
const half = (response) => {
  response.writeHead(200, { "Content-Length": lenet.length }).write(lenet.subarray(0, 100_000));
  return response;
};
const hub = await startHub({
  "shop/lenet/resolve/main/model.safetensors": lenet,
  "shop/mobile/resolve/v2/onnx/model.onnx": mobilenet,
  "shop/mobile/resolve/v2/preprocessor_config.json": processor,
  "shop/slow/resolve/main/model.safetensors": half,
  "shop/cut/resolve/main/model.safetensors": (response) => half(response).socket.end(),
  "shop/flaky/resolve/main/model.safetensors": lenet,
  "shop/flaky/resolve/main/config.json": 503,
  "shop/empty/resolve/main/README.md": "",
});
const site = await start();
after(() => site.stop().then(hub.stop));

const FIELD = "A model's name on Hugging Face";

const visit = (query, body) =>
  site.visit(
    query,
    async (page) => {
      hub.requests.length = 0;
      await settled(page);
      await body(page);
    },
    { hub: hub.address },
  );

test("a model comes with its preprocessing, without cookies, and only once", () =>
  visit("?view=path&limit=100&device=cpu", async (page) => {
    assert.match(await page.locator(".path").innerText(), /This asks 127\.0\.0\.1:\d+ for the model/);
    await page.context().addCookies([{ name: "login", value: "secret", url: hub.address }]);
    assert.equal(hub.requests.length, 0);
    await enter(page, FIELD, "https://huggingface.co/shop/mobile/tree/v2");
    await page.waitForURL(/model=hf:shop\/mobile%40v2/);
    await settled(page);
    scratchFile("mobile/preprocessor_config.json", processor);
    scratchFile("mobile/model.onnx", mobilenet);
    const [found, expected] = [await exported(page), cli("quantize mobile --limit 100")];
    assert.deepEqual([found.data.mean, found.sums_digest], [[0.49], expected.sums_digest]);
    assert.equal(await alert(page), "");
    assert.deepEqual(
      hub.requests.flatMap(({ headers }) => headers.cookie ?? headers.referer ?? []),
      [],
    );

    hub.requests.length = 0;
    await page.goto(`${site.address}?view=path&limit=100`);
    await settled(page);
    await enter(page, FIELD, "shop/mobile@v2");
    await page.waitForURL(/model=hf:shop\/mobile/);
    assert.equal(hub.requests.length, 0);
  }));

test("a link asks before it fetches, and keeps its settings", () =>
  visit("?model=hf:shop/lenet&bits=3&mean=0.5&limit=100&device=cpu", async (page) => {
    assert.match(await alert(page), /hf:shop\/lenet, on Hugging Face/);
    assert.equal(hub.requests.length, 0);
    await page.getByRole("button", { name: "Fetch it from 127.0.0.1" }).click();
    await page.getByText("Here hf:shop/lenet").waitFor();
    await settled(page);
    assert.equal((await exported(page)).sums_digest, cli("quantize --bits 3 --limit 100").sums_digest);
  }));

test("a download shows its progress and can be cancelled, and each failure names its cause", () =>
  visit("?view=path&limit=20", async (page) => {
    await page.getByLabel(FIELD).fill("shop/slow");
    await page.keyboard.press("Enter");
    await page.getByText(/Downloading hf:shop\/slow from .*: 100(\.0)? kB of 178/).waitFor();
    await press(page, "Cancel");
    assert.equal(await page.locator("progress").count(), 0);
    for (const [name, cause] of [
      ["lenet", /"lenet" is not a model's name/],
      ["shop/../lenet", /is not a model's name/],
      ["nobody/nothing", /no such model, or it is private/],
      ["shop/empty", /has no model.safetensors/],
      ["shop/cut", /hf:shop\/cut: it could not be downloaded/],
      ["shop/flaky", /error 503/],
    ]) {
      await enter(page, FIELD, name);
      assert.match(await alert(page), cause);
      assert.doesNotMatch(page.url(), /model=/);
    }
  }));
