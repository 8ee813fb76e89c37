// The figure in the margin of the source and the instructions.

import * as format from "../format";
import type { Kernel } from "./answers";
import { type Counts, type Profile, lanesOn } from "./simulated";

export const GAUGES = {
  executions: "Executions",
  lanes: "Lanes on",
  conflicts: "Bank conflicts",
  transactions: "Transactions",
  live: "Live VGPRs",
};

export interface Reading {
  text: string;
  value: number;
}

export interface Gauge {
  caption: string;
  /** By the instructions' indices. */
  instructions: (Reading | undefined)[];
  /** A line's own, where it is not that of its highest instruction. */
  line: (file: string, line: number) => Reading | undefined;
}

export function gaugeOf(kernel: Kernel, profile: Profile | undefined, name: keyof typeof GAUGES): Gauge {
  if (!profile || name === "live") {
    const instructions = kernel.instructions.map((it) => ({ text: String(it.live_vgprs), value: it.live_vgprs }));
    return { caption: "live VGPRs", instructions, line: () => undefined };
  }
  const read = (it: Counts | undefined): Reading | undefined => {
    if (!it) return undefined;
    const lanes = lanesOn(it, profile);
    const short = (value: number) => (value < 100_000 ? format.count(value) : format.amount(value));
    if (name === "executions") return { text: short(it.executions), value: it.executions };
    if (name === "lanes") return lanes === null ? undefined : { text: format.percent(lanes), value: lanes };
    if (name === "conflicts")
      return it.lds_passes ? { text: short(it.bank_conflicts), value: it.bank_conflicts } : undefined;
    const times = (it.transactions / it.ideal_transactions).toFixed(1);
    return it.transactions ? { text: `${short(it.transactions)} ${times}×`, value: it.transactions } : undefined;
  };
  const byAddress = new Map(profile.instructions.map((it) => [it.address, it]));
  const byLine = new Map(profile.lines.map((it) => [`${String(it.line)} ${it.file}`, it]));
  return {
    caption: name === "transactions" ? "transactions, and how many times the ideal" : GAUGES[name].toLowerCase(),
    instructions: kernel.instructions.map((it) => read(byAddress.get(it.address))),
    line: (file, line) => read(byLine.get(`${String(line)} ${file}`)),
  };
}
