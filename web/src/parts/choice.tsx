import type { JSX } from "preact";
import { get, set } from "../state";

/** The option that a field of the address names, or else the first. */
export function chosen<Name extends string>(field: string, options: Record<Name, string>): Name {
  const names = Object.keys(options) as [Name, ...Name[]];
  return names.find((name) => name === get(field)) ?? names[0];
}

export function Choice({ field, options }: { field: string; options: Record<string, string> }): JSX.Element {
  return (
    <span class="choice" role="group">
      {Object.entries(options).map(([name, title]) => (
        <button aria-pressed={name === chosen(field, options)} onClick={() => set({ [field]: name, frame: null })}>
          {title}
        </button>
      ))}
    </span>
  );
}
