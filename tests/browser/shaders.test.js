// Chromium's compiler is stricter than the native one, and the page's LeNet does not use every kernel.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { after, test } from "node:test";
import { repository, start } from "./harness.js";

const site = await start({ webgpu: true });
after(() => site.stop());

test("every shader becomes a pipeline in Chromium, within the default limits", () =>
  site.visit("icon.svg", async (page) => {
    const read = (path) => readFileSync(repository(path), "utf8");
    const table = [...read("crates/gpu/src/shader.rs").matchAll(/= "(\w+)" with (\[.*\]);/g)];
    const files = readdirSync(repository("shaders")).filter((name) => name.endsWith(".wgsl"));
    assert.deepEqual([...new Set(table.map(([, name]) => `${name}.wgsl`))].sort(), files.sort());

    const sources = table.map(([, name, shared]) => {
      const parts = ["dot_packed", "grid", ...JSON.parse(shared)].map((part) => `shared/${part}`);
      // The product writes each activation's own formula, which `operators.test.js` runs, and each tile's size.
      const generated = "const QUADS = 2u; fn formula(x: f32, figure: f32) -> f32 { return x * figure; }";
      return [...[...parts, name].map((part) => read(`shaders/${part}.wgsl`)), generated].join("\n");
    });
    const complaints = await page.evaluate(async (sources) => {
      const device = await (await navigator.gpu.requestAdapter()).requestDevice();
      const complaints = [];
      for (const code of sources) {
        const module = device.createShaderModule({ code });
        complaints.push(...(await module.getCompilationInfo()).messages.map(({ message }) => message));
        const pipeline = device.createComputePipelineAsync({ layout: "auto", compute: { module } });
        await pipeline.catch(({ message }) => complaints.push(message));
      }
      return complaints;
    }, sources);
    assert.deepEqual(complaints, []);
  }));
