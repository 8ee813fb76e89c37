import type { Devices, Location } from "../answers";

export interface FrameRow {
  frame: number;
  start_ns: number;
  duration_ns: number;
  cpu_ns: number;
  gpu_ns: number | null;
  bound: "cpu" | "gpu" | "display";
  draws: number;
  state_changes: number;
  uploaded_bytes: number;
  cause: string | null;
}

export interface Stutter extends Location {
  frame: number;
  duration_ns: number;
  usual_ns: number;
  cause: string;
  name: string | null;
  sentence: string;
}

export interface Frames extends Pick<Devices, "failures" | "leaks"> {
  sentences: string[];
  frame_time: { p50_ns: number; p99_ns: number; max_ns: number } | null;
  stutters: Stutter[];
  gpu_work: (Location & { name: string; count: number; total_ns: number; max_ns: number })[];
  captured: number | null;
  /** Each is the longest of so many frames. */
  bars: FrameRow[];
  frames_per_bar: number;
}

export interface FrameCall extends Location {
  thread: number;
  depth: number;
  name: string;
  start_ns: number;
  duration_ns: number;
  count: number;
  arguments: string | null;
  commands: string[];
}

export interface FrameDetail extends FrameRow {
  calls: FrameCall[];
  gpu_work: FrameCall[];
  left_out: number;
  image: string | null;
  shaders: string[];
}

/** Each with its colour. */
export const BOUNDS = {
  cpu: ["CPU-bound", "send"],
  gpu: ["GPU-bound", "other"],
  display: ["waits for the display", "runtime"],
} as const;

export const causeText = (cause: string): string =>
  cause.replace("_", " ").replace("gpu", "GPU").replace(/^io$/, "I/O");
