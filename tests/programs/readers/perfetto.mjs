// perfetto.mjs ENGINE TRACE SQL…: prints the one value of each query, by Perfetto's own trace processor.
// That is the WebAssembly build of its web page, which expects to be a browser's worker.

import { readFileSync } from "node:fs";
import { runInNewContext } from "node:vm";

const [engine, trace, ...queries] = process.argv.slice(2);

class XMLHttpRequest {
  open(_, name) {
    this.response = readFileSync(`${engine}/${name}`);
  }
  send() {}
}
const quiet = { log() {}, warn() {}, error: console.error };
const worker = { XMLHttpRequest, Uint8Array, TypeError, WebAssembly, TextDecoder, performance, crypto, console: quiet, setTimeout };
Object.assign(worker, { self: worker, WorkerGlobalScope: class {}, location: { href: "" } });
runInNewContext(readFileSync(`${engine}/engine_bundle.js`, "utf8"), worker);

let replies = "";
const port = { postMessage: (bytes) => (replies += Buffer.from(bytes).toString()) };
worker.onmessage({ data: port });
await new Promise((resolve) => setTimeout(resolve));

const varint = (number) => (number < 128 ? [number] : [(number % 128) + 128, ...varint(Math.floor(number / 128))]);
const field = (tag, bytes) => Buffer.concat([Buffer.from([...varint(tag * 8 + 2), ...varint(bytes.length)]), bytes]);
const [APPEND, FINISH, QUERY] = [1, 2, 3];
let sequence = 0;
function call(method, argument = Buffer.alloc(0)) {
  replies = "";
  port.onmessage({ data: field(1, Buffer.concat([Buffer.from([8, ...varint(sequence++), 16, method]), argument])) });
}

call(APPEND, field(101, readFileSync(trace)));
call(FINISH);
for (const sql of queries) {
  call(QUERY, field(103, field(1, Buffer.from(`select char(2, 2) || ifnull((${sql}), '') || char(3, 3) as value`))));
  const start = replies.lastIndexOf("\x02\x02");
  if (start < 0) throw new Error(replies);
  console.log(replies.slice(start + 2, replies.indexOf("\x03\x03", start)));
}
