import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

/** As high as `.pane` may get. */
const MOST_PIXELS = 1600;

interface Props {
  title: ComponentChildren;
  name: string;
  count: number;
  height: number;
  /** The row to keep in sight. */
  focus: number;
  /** Draws the rows from the first to before the second. */
  children: (from: number, to: number) => ComponentChildren;
}

/** A pane that scrolls through any number of equally high rows, and draws only those in sight. */
export function Rows({ title, name, count, height, focus, children }: Props): JSX.Element {
  const pane = useRef<HTMLDivElement>(null);
  const [top, setTop] = useState(0);
  useLayoutEffect(() => {
    const own = pane.current;
    const offset = focus * height - (own?.scrollTop ?? 0);
    if (own && focus >= 0 && (offset < 0 || offset > own.clientHeight - height)) {
      own.scrollTop = focus * height - own.clientHeight / 3;
      setTop(own.scrollTop);
    }
  }, [focus, count]);
  const from = Math.min(Math.floor(top / height), count);
  return (
    <section class={`pane of-${name}`} aria-label={name}>
      <h3>{title}</h3>
      <div ref={pane} class="rows" tabIndex={0} onScroll={(event) => setTop(event.currentTarget.scrollTop)}>
        <div style={{ height: `${count * height}px`, paddingTop: `${from * height}px` }}>
          {children(from, Math.min(count, from + Math.ceil(MOST_PIXELS / height)))}
        </div>
      </div>
    </section>
  );
}
