// Light and dark. The colours are in styles/colours.css, and canvases read them from there.

import { computed, signal } from "@preact/signals";
import { get } from "./state";

const query = matchMedia("(prefers-color-scheme: dark)");
const prefersDark = signal(query.matches);
query.addEventListener("change", () => (prefersDark.value = query.matches));

export const theme = computed(() => {
  const chosen = get("theme");
  return chosen === "dark" || chosen === "light" ? chosen : prefersDark.value ? "dark" : "light";
});

const colours = new Map<string, string>();
theme.subscribe((name) => {
  document.documentElement.dataset.theme = name;
  colours.clear();
});

export function colour(name: string): string {
  const value = colours.get(name) ?? getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
  colours.set(name, value);
  return value;
}

const CODE_SHADES = 6;

/** The colour of a sampled function, which is the same on every page. It only tells neighbours apart. */
export function codeShade(name: string): string {
  let hash = 0;
  for (let at = 0; at < name.length; at++) hash = (hash * 31 + name.charCodeAt(at)) % 1_000_003;
  return `code-${hash % CODE_SHADES}`;
}

/** What each colour of a call stands for. */
export const FAMILIES: Record<string, string> = {
  send: "send",
  receive: "receive or wait",
  collective: "collective",
  launch: "launch",
  kernel: "kernel",
  task: "parallel work",
  transfer: "transfer",
  upload: "upload",
  compile: "compilation",
  present: "present",
  runtime: "other runtime calls",
  thread: "threads and locks",
  io: "I/O",
  memory: "memory",
  other: "other calls",
};

const RAMPS = {
  light: [
    [244, 246, 249],
    [253, 222, 150],
    [236, 152, 24],
    [190, 72, 20],
    [96, 22, 48],
  ],
  dark: [
    [32, 37, 46],
    [96, 46, 72],
    [196, 88, 32],
    [236, 160, 30],
    [255, 236, 170],
  ],
};

/** From 0 to 1. Its lightness changes in one direction, so it reads without hue. */
export function ramp(value: number): number[] {
  const stops = RAMPS[theme.value];
  const place = Math.min(Math.max(value, 0), 1) * (stops.length - 1);
  const [low = [], high = []] = [stops[Math.floor(place)], stops[Math.ceil(place)]];
  return low.map((part, at) => Math.round(part + ((high[at] ?? 0) - part) * (place % 1)));
}

export const rampColour = (value: number): string => `rgb(${ramp(value).join()})`;
