import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { get, set } from "../state";

/** The search box. Its text goes from page to page, and `/` leads to it. */
export function Finder({ onEnter }: { onEnter?: (backwards: boolean) => void }): JSX.Element {
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    const onKey = (event: KeyboardEvent) => {
      if (event.key !== "/" || event.target instanceof HTMLInputElement || event.target instanceof HTMLTextAreaElement)
        return;
      event.preventDefault();
      input.current?.focus();
      input.current?.select();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
  return (
    <input
      ref={input}
      type="search"
      aria-label="Search"
      placeholder="Search functions and sites  /"
      spellcheck={false}
      value={get("find") ?? ""}
      onInput={(event) => set({ find: event.currentTarget.value || null })}
      onKeyDown={(event) => {
        if (event.key === "Enter") onEnter?.(event.shiftKey);
        if (event.key === "Escape") event.currentTarget.blur();
      }}
    />
  );
}
