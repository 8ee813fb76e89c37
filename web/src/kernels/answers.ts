// The static analysis of GPU code, as crates/kernel/src/report.rs and the viewer's kernels.rs give it.

export interface Position {
  address: number;
  file?: string;
  line?: number;
}

export type Resource = "vgprs" | "sgprs" | "lds" | "group_size";
export type Mix = Partial<Record<string, number>>;

export interface Summary {
  name: string;
  symbol: string;
  target: string;
  wave_size: number;
  vgprs: number;
  sgprs: number;
  lds_bytes: number;
  scratch_bytes: number;
  vgpr_spills: number;
  sgpr_spills: number;
  /** These are absent for an unknown target. */
  waves_per_simd?: number;
  max_waves_per_simd?: number;
  group_size?: number;
  limited_by?: Resource[];
  next_step?: string | null;
  instruction_count: number;
  mix: Mix;
  peak: (Position & { live_vgprs: number }) | null;
  loops: (Position & { depth: number; instructions: number; mix: Mix; live_vgprs: number })[];
  advice: (Position & { sentence: string })[];
}

export interface KernelRow extends Summary {
  bare_name: string;
}

export interface Instruction extends Position {
  text: string;
  class: string;
  live_vgprs: number;
  live_sgprs: number;
}

export interface Block {
  first: number;
  end: number;
  successors: number[];
  loop_depth: number;
  function: string | null;
}

export interface Curve {
  resource: Resource;
  value: number;
  steps: [highest: number, waves: number][];
}

export interface Kernel extends Summary {
  instructions: Instruction[];
  blocks: Block[];
  curves: Curve[];
  sources: Record<string, [first: number, lines: string[]]>;
}

export const RESOURCES: Record<Resource, string> = {
  vgprs: "VGPRs",
  sgprs: "SGPRs",
  lds: "LDS",
  group_size: "group size",
};

export const where = ({ address, file, line }: Position): string =>
  file ? `${file.split("/").at(-1) ?? file}:${String(line)}` : `0x${address.toString(16)}`;
