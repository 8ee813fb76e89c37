// What the server says, by route. Times are nanoseconds from the start of the run.

import type { FrameDetail, Frames } from "./frames/answers";
import type { Counters } from "./counters/answers";
import type { Kernel, KernelRow } from "./kernels/answers";
import type { Simulated } from "./kernels/simulated";
import type { Stalls } from "./stalls/answers";

export interface Location {
  site: string | null;
  caller: string | null;
  file: string | null;
  line: number | null;
}

export interface Who {
  rank: number | null;
  pid: number;
  thread: number;
  /** Only a queue has these. */
  device?: number;
  queue?: number;
}

export interface Progress {
  stage: string;
  done: number;
}

export interface Status {
  name: string;
  version: number;
  progress: Progress | null;
}

export interface Site extends Location {
  name: string;
  family: string;
}

export interface Track extends Who {
  process: number;
  name: string;
  lanes: number;
  is_helper: boolean;
  start_ns: number;
  end_ns: number;
}

export interface Layout {
  command: string[];
  imported_from: string | null;
  host: string;
  started_unix_ms: number;
  duration_ns: number;
  processes: { name: string; detail: string }[];
  tracks: Track[];
  counters: { process: number; name: string; unit: string; is_sensor: boolean }[];
  /** The sampled threads, each with the track of its calls if it made any. */
  lanes: { process: number; track: number | null; name: string; is_helper: boolean }[];
  /** The heat map's tracks. */
  units: number[];
  sites: Site[];
}

export const hasCalls = (layout: Layout): boolean => layout.tracks.some((track) => track.lanes > 0);

export interface Finding extends Location {
  sentence: string;
  name: string;
  kind: string;
  remedy: string;
  saving_ns: number;
  cause_rank: number | null;
  cause_thread: number;
  origin: Location;
  computing: (Location & { name: string }) | null;
  worst: Who;
  worst_ns: number;
  worst_start_ns: number;
}

export interface Wait extends Location, Who {
  kind: string;
  name: string;
  cause_rank: number | null;
  cause_thread: number | null;
  count: number;
  wait_ns: number;
  worst_ns: number;
  worst_start_ns: number;
}

export interface Answers {
  state: "finished" | "running" | "interrupted";
  exit_code: number | null;
  signal: number | null;
  calls: number;
  verdict: string | null;
  frames?: string[];
  findings: Finding[];
  efficiency: { parallel: number; load_balance: number; communication: number } | null;
  waits: Wait[];
  path_ns: number;
  path: (Location & { name: string; before: string | null; ns: number })[];
  stuck: (Location & { name: string; is_inside: boolean; duration_ns: number; threads: Who[] })[];
  warnings: string[];
}

export interface Times {
  name: string;
  calls: number;
  total_ns: number;
  self_ns: number;
  p50_ns: number | null;
  p99_ns: number | null;
  max_ns: number | null;
}

export interface Profile {
  functions: Times[];
  kernels: Times[];
  sites: (Times & Location)[];
  left_out: number;
}

export interface Counts {
  counts: Record<string, number>;
  ratios: Record<string, number>;
}

export interface CpuRow extends Location {
  name: string;
  library: string | null;
  self_ns: number;
  total_ns: number;
}

export interface Cpu {
  rate_hz: number;
  has_kernel: boolean;
  total_ns: number;
  functions: (CpuRow & Counts)[];
  lines: CpuRow[];
  threads: (Who & Counts & { name: string; cpu_ns: number; function: string | null; function_ns: number })[];
}

export interface Energy {
  host: string;
  sensor: string;
  joules: number;
  mean_watts: number;
  parts: Energy[];
}

export interface Power {
  energy: Energy[];
  sensors: { host: string; name: string; unit: string; mean: number; min: number; max: number }[];
}

type Named = Location & { name: string };
type Loss = "host" | "launch" | "sync" | "round_trip" | "transfer" | "communication" | "other";

export interface Devices {
  devices: {
    title: string;
    name: string | null;
    span_ns: number;
    kernel_ns: number;
    lost_ns: Record<string, number>;
  }[];
  losses: (Named & { cause: Loss; during: string | null; ns: number; worst_ns: number; worst_start_ns: number })[];
  kernels: (Named & {
    launches: number;
    total_ns: number;
    delay_ns: number | null;
    grid: number[] | null;
    block: number[] | null;
    registers: number | null;
    shared_bytes: number | null;
    joules: number | null;
  })[];
  transfers: (Named & {
    count: number;
    bytes: number;
    total_ns: number;
    bytes_per_second: number | null;
    delay_ns: number | null;
  })[];
  failures: (Named & { code: number; error: string | null; count: number })[];
  leaks: (Named & { objects: number; bytes: number })[];
}

export interface Frame {
  name: string;
  /** An index into the layout's sites. A calling function has none. */
  function: number | null;
  location: Location;
  depth: number;
  offset_ns: number;
  total_ns: number;
}

export interface Matrix {
  ranks: number;
  ranks_per_cell: number;
  side: number;
  counts: number[];
  bytes: number[];
  pairs: { from: number; to: number; count: number; bytes: number }[];
}

export interface Source {
  parts: [first: number, lines: string[]][];
  is_newer_than_trace: boolean;
  problem: string | null;
}

export interface Change extends Partial<Location> {
  name: string;
  before_calls: number;
  after_calls: number;
  before_ns: number;
  after_ns: number;
  change_ns: number;
}

export interface Diff {
  duration: Pick<Change, "before_ns" | "after_ns" | "change_ns">;
  functions: Change[];
  sites: Change[];
  kernels: Change[];
  cpu: Change[];
  frames: Record<"mean" | "p50" | "p95" | "p99" | "slowest", Diff["duration"]> | null;
}

/** `null` is for a value that could not be read. */
export type Reading = [time: number, low: number | null, high: number | null, last: number | null];

/** Samples in a row with one function. A single one that is far from others has no length. */
export type Run = [start: number, end: number, cpu_ns: number, stack: number];

export interface Stack extends Location {
  name: string;
  is_users: boolean;
  callers: string[];
}

export interface Tile {
  quantum_ns: number;
  tracks: { track: number; slices: number[]; gaps: [number, number][] }[];
  counters: { counter: number; readings: Reading[] }[];
  samples: { lanes: { lane: number; runs: Run[] }[]; stacks: Record<number, Stack> };
  messages: { from: number; to: number; sent: number; received: number }[] | null;
  path: { track: number; start: number; end: number }[];
  is_partial: boolean;
}

export interface Heat {
  from: number;
  to: number;
  columns: number;
  units_per_row: number;
  resolution_ns: number;
  cells: number[];
  is_partial: boolean;
}

export interface Position {
  time: number;
  track: number;
  depth: number;
}

export interface Details extends Position {
  end: number;
  site: number;
  total_ns: number;
  self_ns: number | null;
  calls: number;
  outcome: "returned" | "polled" | "left" | "unfinished" | "unknown" | "merged";
  arguments: [string, string][];
  callers: Location[];
  /** For work on a device its launch, and for a launch its first work. */
  partner: (Position & { end: number; site: number }) | null;
  full_name: string | null;
}

export interface Rows {
  columns: string[];
  rows: (number | string | null)[][];
  is_cut: boolean;
  duration_ns: number;
  warnings: string[];
}

export interface Routes {
  status: Status[];
  layout: Layout;
  answers: Answers;
  profile: Profile;
  flames: { callers_first: Frame[]; callees_first: Frame[]; sampled: [Frame[], Frame[]] };
  cpu: Cpu | null;
  power: Power;
  devices: Devices;
  frames: Frames | null;
  frame: FrameDetail | null;
  matrix: Matrix;
  source: Source;
  diff: Diff;
  kernels: KernelRow[];
  kernel: Kernel;
  reports: { stalls: Stalls | null; counters: Counters | null; simulated: Simulated | null };
  tile: Tile;
  heat: Heat;
  call: Details | null;
  find: Position | null;
  tables: { name: string; about: string; columns: string[] }[];
}

export type Question = Record<string, string | number | boolean | undefined>;
