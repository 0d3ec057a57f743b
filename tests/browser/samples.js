// Files as users bring them, made from the built-in model and data.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { repository, scratch, scratchFile } from "./harness.js";

const fashion = (name) => gunzipSync(readFileSync(repository(`www/data/fashion-mnist/t10k-${name}-ubyte.gz`)));
export const [pixels, labels] = [fashion("images-idx3").subarray(16), fashion("labels-idx1").subarray(8)];

/** With a `lastWeight`, it is another model of the same size. */
export function ownModel(name = "own.safetensors", lastWeight = undefined) {
  const bytes = readFileSync(repository("www/models/lenet-fashion.safetensors"));
  if (lastWeight !== undefined) bytes.writeFloatLE(lastWeight, bytes.length - 4);
  return scratchFile(name, bytes);
}

/** The first test images as PGM files, in the places that `path` gives. */
export function images(folder, path) {
  for (let nth = 0; nth < 300; nth++) {
    const image = pixels.subarray(784 * nth, 784 * (nth + 1));
    scratchFile(`${folder}/${path(nth)}.pgm`, Buffer.concat([Buffer.from("P5 28 28 255\n"), image]));
  }
  return join(scratch, folder);
}

export const byClass = (nth) => `${labels[nth]}/${nth}`;
