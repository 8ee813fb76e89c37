// A profiler's counters, as `crates/counters/src/report.rs` has them.

export interface Value {
  value: number | null;
  not_collected: string[];
  is_estimate: boolean;
}

export interface Metric extends Value {
  name: string;
  unit: string;
  description: string;
}

export interface Roofline {
  unit: string;
  intensity: number;
  per_s: number | null;
  roof_per_s: number;
  peak_per_s: number;
}

export interface Kernel {
  name: string;
  dispatch: number | null;
  gpu: number;
  launches: number;
  mean_ns: number | null;
  bottleneck: string;
  peaks: { name: string; bytes_per_s: number | null; peak_bytes_per_s: number | null; share: Value }[];
  roofline: Roofline | null;
  metrics: Metric[];
  not_simulated: string[];
}

export interface Counters {
  gpus: { name: string; target: string; memory_bytes_per_s: number | null }[];
  kernels: Kernel[];
  warnings: string[];
}

export const title = (kernel: Kernel): string =>
  kernel.name + (kernel.dispatch === null ? "" : `, dispatch ${kernel.dispatch}`);
