// Work on a GPU, from a trace in PyTorch's format.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { becomes, folder, open, serve } from "./harness.js";
import { goTo, painted, pointAt, shows, span, table } from "./screen.js";

const KERNEL = [0, 114, 178];
const TURNS = 20;

/** Each turn of 3 ms is the host's work of 1 ms, a kernel of 2 ms, and a wait for that. Times are in µs. */
const turn = (number) => {
  const [ts, correlation] = [3000 * number, number + 1];
  const host = { ph: "X", pid: 50, tid: 50 };
  const args = { correlation, device: 0, stream: 7, grid: [40, 2, 1], block: [128, 1, 1] };
  return [
    { ...host, cat: "cpu_op", name: "aten::mm", ts, dur: 995 },
    { ...host, cat: "cuda_runtime", name: "cudaLaunchKernel", ts: ts + 900, dur: 90, args: { correlation } },
    { ...host, cat: "cuda_runtime", name: "cudaDeviceSynchronize", ts: ts + 996, dur: 2004, args: {} },
    {
      ph: "X",
      pid: 0,
      tid: 7,
      cat: "kernel",
      name: "void gemm<float, Tile<8> >(float*)",
      ts: ts + 998,
      dur: 2000,
      args,
    },
  ];
};
const traceEvents = Array.from({ length: TURNS }, (_, number) => turn(number)).flat();
writeFileSync(join(folder, "step.json"), JSON.stringify({ schemaVersion: 1, traceEvents }));
const { url } = await serve("step.json");

test("a kernel leads to its launch, and back", async (t) => {
  const view = [3e6, 6e6];
  const page = await open(t, url, { page: "timeline", view: view.join("_") });
  await painted(page, "queue 7", 5.5e6, view, KERNEL);
  const { x, y } = await pointAt(page, "queue 7", 5.5e6, view);
  await page.mouse.click(x, y);
  await shows(page, ".inspector .call", "gemm<…>");
  await shows(page, ".inspector .call", "grid40×2block128launched bycudaLaunchKernel, 98.0 µs earlier");
  await shows(page, ".inspector .stack", "aten::mm");
  await page.getByRole("link", { name: "cudaLaunchKernel" }).click();
  await shows(page, ".inspector .call", "launchesgemm<…>, 98.0 µs later");
});

test("the devices' page divides the time, and leads to the longest pause", async (t) => {
  const page = await open(t, url);
  await shows(page, ".findings", "GPU 0 is idle 32% of the run after the host waits with nothing copied back");
  await goTo(page, "Devices");
  await shows(page, ".usage", "kernels 68%idle after a wait 32%");
  await becomes(() => table(page, "kernels", "Kernel", "Total", "Launches", "Grid"), ["gemm<…> 40.0 ms 20 40×2"]);
  await becomes(() => table(page, "losses", "Call", "Time"), ["cudaDeviceSynchronize 19.0 ms"]);
  await page.getByRole("link", { name: "1.00 ms" }).click();
  await painted(page, "queue 7", 56.5e6, await span(page, "view"), KERNEL);
});
