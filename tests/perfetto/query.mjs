// Usage: node query.mjs ENGINE_FOLDER TRACE SQL...
//
// Loads a trace into Perfetto's trace processor, and prints a line for each query, which must give
// one string. The engine is the web worker of Perfetto's UI, so this plays its browser.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { runInThisContext } from "node:vm";

const [folder, trace, ...queries] = process.argv.slice(2);

// From Perfetto's trace_processor.proto.
const METHOD = { append: 1, finalize: 2, query: 3 };
const RPC = { method: 2, fatal: 5, data: 101, query: 103, appended: 201, result: 203 };
const RESULT = { error: 2, batch: 3 };
const [MESSAGE, SQL, STRINGS] = [1, 1, 5];

const varint = (value) => (value < 128 ? [value] : [value % 128 | 128, ...varint(value >>> 7)]);
const number = (field, value) => Buffer.from([...varint(field * 8), ...varint(value)]);
const nested = (field, ...parts) => {
  const body = Buffer.concat(parts);
  return Buffer.concat([Buffer.from([...varint(field * 8 + 2), ...varint(body.length)]), body]);
};

// The strings or messages at a path of field numbers.
function find(bytes, wanted, ...path) {
  let at = 0;
  const next = () => (bytes[at] < 128 ? bytes[at++] : bytes[at++] - 128 + next() * 128);
  const found = [];
  while (at < bytes.length) {
    const [tag, length] = [next(), next()];
    if (tag % 8 === 0) continue;
    const body = bytes.subarray(at, (at += length));
    if (tag >>> 3 === wanted) found.push(...(path.length ? find(body, ...path) : [body]));
  }
  return found;
}

Object.assign(globalThis, {
  self: globalThis,
  location: { href: "" },
  importScripts() {},
  XMLHttpRequest: class {
    open(_method, name) {
      this.response = readFileSync(join(folder, name));
    }
    send() {}
  },
});
console.log = console.error; // The engine tells of its progress.
runInThisContext(readFileSync(join(folder, "engine_bundle.js"), "utf8"));
await new Promise(setImmediate);
const replies = [];
const port = { postMessage: (data) => replies.push(data) };
self.onmessage({ data: port });

function call(method, ...fields) {
  port.onmessage({ data: nested(MESSAGE, number(RPC.method, method), ...fields) });
  const reply = Buffer.concat(replies.splice(0));
  for (const path of [[RPC.fatal], [RPC.appended, RESULT.error], [RPC.result, RESULT.error]]) {
    const error = find(reply, MESSAGE, ...path).join("");
    if (error) throw new Error(error);
  }
  return reply;
}

// In pieces, as the UI gives it, so that some events are cut in two.
const PIECE = 1 << 16;
const contents = readFileSync(trace);
for (let at = 0; at < contents.length; at += PIECE) {
  call(METHOD.append, nested(RPC.data, contents.subarray(at, at + PIECE)));
}
call(METHOD.finalize);
for (const query of queries) {
  const reply = call(METHOD.query, nested(RPC.query, nested(SQL, Buffer.from(query))));
  const cells = find(reply, MESSAGE, RPC.result, RESULT.batch, STRINGS).join("");
  process.stdout.write(cells.replace("\0", "\n"));
}
