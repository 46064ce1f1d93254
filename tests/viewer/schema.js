// usage: node schema.js FILE...
// Holds each file to the schema that speedscope ships.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const load = createRequire(import.meta.url);
const Ajv = load("ajv");
const validate = new Ajv().compile(load("speedscope/dist/release/file-format-schema.json"));
assert.ok(!validate({ profiles: [] }), "the schema takes anything");
for (const path of process.argv.slice(2)) {
  assert.ok(validate(JSON.parse(readFileSync(path, "utf8"))), `${path}: ${JSON.stringify(validate.errors)}`);
}
