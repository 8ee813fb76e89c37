// A page is one file in pages/, and one line here.

import type { JSX } from "preact";
import { type Layout, hasCalls } from "./answers";
import { embedded } from "./embedded";
import { ComparePage } from "./pages/compare";
import { CpuPage } from "./pages/cpu";
import { DevicesPage } from "./pages/devices";
import { FlamePage } from "./pages/flame";
import { FramesPage } from "./pages/frames";
import { KernelsPage } from "./pages/kernels";
import { MessagesPage } from "./pages/messages";
import { OverviewPage } from "./pages/overview";
import { PowerPage } from "./pages/power";
import { SourcePage } from "./pages/source";
import { SqlPage } from "./pages/sql";
import { FunctionsPage, SitesPage } from "./pages/tables";
import { TimelinePage } from "./pages/timeline";

export interface PageProps {
  trace: number;
  layout: Layout;
}

interface Route {
  name: string;
  title: string;
  Page: (props: PageProps) => JSX.Element;
  /** Without this, it is always offered. */
  applies?: (layout: Layout, traces: number, kernels: number) => boolean;
}

const hasFamily = (layout: Layout, family: string) => layout.sites.some((site) => site.family === family);
const hasFrames = (layout: Layout): boolean => hasFamily(layout, "present");

export const ROUTES: [Route, ...Route[]] = [
  { name: "overview", title: "Overview", Page: OverviewPage },
  { name: "frames", title: "Frames", Page: FramesPage, applies: hasFrames },
  { name: "timeline", title: "Timeline", Page: TimelinePage },
  {
    name: "devices",
    title: "Devices",
    Page: DevicesPage,
    applies: (layout) =>
      layout.tracks.some((track) => track.queue !== undefined) && (!hasFrames(layout) || hasFamily(layout, "kernel")),
  },
  { name: "kernels", title: "Kernels", Page: KernelsPage, applies: (_, __, kernels) => kernels > 0 },
  { name: "functions", title: "Functions", Page: FunctionsPage, applies: hasCalls },
  { name: "sites", title: "Sites", Page: SitesPage, applies: hasCalls },
  { name: "cpu", title: "CPU", Page: CpuPage, applies: (layout) => layout.lanes.length > 0 },
  { name: "flame", title: "Flame graph", Page: FlamePage },
  {
    name: "messages",
    title: "Messages",
    Page: MessagesPage,
    applies: (layout) => layout.tracks.some((track) => track.rank !== null) && !layout.imported_from,
  },
  { name: "power", title: "Power", Page: PowerPage, applies: (layout) => layout.counters.some((it) => it.is_sensor) },
  { name: "source", title: "Source", Page: SourcePage },
  { name: "sql", title: "SQL", Page: SqlPage, applies: () => !embedded },
  { name: "compare", title: "Compare", Page: ComparePage, applies: (_, traces) => traces === 2 },
];
