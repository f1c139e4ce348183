// Code hot enough for the optimising compiler, garbage, the thread pool, a worker and a child.
const { Worker } = require("worker_threads");
const { execFileSync } = require("child_process");
const zlib = require("zlib");

function collatz(n) {
  let steps = 0;
  for (; n !== 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;
  return steps;
}

const steps = Array.from({ length: 60000 }, (_, i) => ({ steps: collatz(i + 1) }));
const text = JSON.stringify(steps);
console.log(text.match(/1\d\d/g).length, execFileSync("echo", ["child"]).toString());
zlib.gzip(text, (_, packed) => {
  console.log(packed.length);
  const code = "require('worker_threads').parentPort.postMessage(6 * 7)";
  new Worker(code, { eval: true }).on("message", console.log);
});
