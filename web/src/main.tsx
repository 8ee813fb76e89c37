import { type ComponentChildren, type JSX, render } from "preact";
import { useEffect } from "preact/hooks";
import { fail, failure, hasNoTrace, statuses, useAnswer, watchStatus } from "./data";
import { embedded } from "./embedded";
import * as format from "./format";
import { CountersPage } from "./pages/counters";
import { KernelsPage } from "./pages/kernels";
import { StallsPage } from "./pages/stalls";
import { Working } from "./parts/loaded";
import { ROUTES } from "./routes";
import { get, getSpan, href, set } from "./state";
import "./styles/colours.css";
import "./styles/frame.css";
import "./styles/frames.css";
import "./styles/kernels.css";
import "./styles/hardware.css";
import "./styles/pages.css";
import "./styles/timeline.css";
import { theme } from "./theme";

function Range(): JSX.Element | null {
  const range = getSpan("range");
  if (!range) return null;
  const [from, to] = range.map((time) => format.moment(time, (range[1] - range[0]) / 100, range[1]));
  const meaning = embedded ? "In this file, other pages show the whole run" : "Every page shows only this range";
  return (
    <span class="range-chip" title={meaning}>
      {from} to {to} ({format.duration(range[1] - range[0])}){embedded && ", timeline only"}
      <button aria-label="Clear the range" onClick={() => set({ range: null })}>
        ×
      </button>
    </span>
  );
}

function Traces({ trace }: { trace: number }): JSX.Element {
  return (
    <span class="traces">
      {statuses.value.map(({ name }, index, all) =>
        all.length === 1 ? (
          <span title={name}>{format.fileName(name)}</span>
        ) : (
          <a
            href={href({ trace: index, finding: null, open: null, frame: null, file: null })}
            aria-current={index === trace}
            title={name}
          >
            {format.fileName(name)}
          </a>
        ),
      )}
    </span>
  );
}

/** Its children go into the header. */
function Frame({
  page,
  content,
  children,
}: {
  page: string;
  content: ComponentChildren;
  children: ComponentChildren;
}): JSX.Element {
  const other = theme.value === "dark" ? "light" : "dark";
  return (
    <>
      <header class="top">
        <strong class="brand">hetscope</strong>
        {children}
        <button
          class="quiet"
          aria-label={`Use the ${other} theme`}
          title={`Use the ${other} theme`}
          onClick={() => set({ theme: other })}
        >
          ◐
        </button>
      </header>
      {failure.value && (
        <p class="failure" role="alert">
          {failure.value}
        </p>
      )}
      <main key={page} class={`on-${page}`}>
        {content}
      </main>
    </>
  );
}

function Shown({ trace }: { trace: number }): JSX.Element {
  const layout = useAnswer("layout", { trace }).value;
  const kernels = useAnswer("kernels", {}).value?.length ?? 0;
  const routes = ROUTES.filter((route) => layout && (route.applies?.(layout, statuses.value.length, kernels) ?? true));
  const route = routes.find(({ name }) => name === get("page")) ?? ROUTES[0];
  const status = statuses.value[trace];
  useEffect(() => {
    document.title = `${route.title} · ${format.fileName(status?.name ?? "")} · hetscope`;
  }, [route, status?.name]);
  return (
    <Frame page={route.name} content={layout && <route.Page trace={trace} layout={layout} />}>
      <nav aria-label="Pages">
        {routes.map(({ name, title }) => (
          <a href={href({ page: name })} aria-current={name === route.name && "page"}>
            {title}
          </a>
        ))}
      </nav>
      {status?.progress && <Working progress={status.progress} />}
      <Range />
      <Traces trace={trace} />
    </Frame>
  );
}

/** The one page that there is without a trace. */
function Alone(): JSX.Element | null {
  const reports = useAnswer("reports", {}).value;
  const [title, content] = reports?.stalls
    ? ["Stalls", <StallsPage stalls={reports.stalls} />]
    : reports?.counters
      ? ["Counters", <CountersPage counters={reports.counters} />]
      : ["Kernels", reports && <KernelsPage />];
  const page = title.toLowerCase();
  return reports || failure.value ? (
    <Frame page={page} content={content}>
      <nav aria-label="Pages">
        <a href={href({ page })} aria-current="page">
          {title}
        </a>
      </nav>
      <span class="traces" />
    </Frame>
  ) : null;
}

function App(): JSX.Element | null {
  if (hasNoTrace.value) return <Alone />;
  const trace = get("trace") === "1" && statuses.value.length > 1 ? 1 : 0;
  return statuses.value.length > 0 || failure.value ? <Shown key={trace} trace={trace} /> : null;
}

watchStatus().catch(fail);
render(<App />, document.getElementById("app") ?? document.body);
