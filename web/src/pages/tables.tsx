// The profile, by function and by site.

import type { ComponentChildren, JSX } from "preact";
import type { Profile, Times } from "../answers";
import { useAnswer } from "../data";
import * as format from "../format";
import { Finder } from "../parts/finder";
import { SiteLink } from "../parts/links";
import { Loaded } from "../parts/loaded";
import { Table, texts } from "../parts/table";
import { nameColumn, timeColumns } from "../parts/times";
import type { PageProps } from "../routes";
import { matcher } from "../search";
import { get, inRange } from "../state";

function ProfilePage({
  trace,
  children,
}: {
  trace: number;
  children: (profile: Profile) => ComponentChildren;
}): JSX.Element {
  const answer = useAnswer("profile", inRange(trace));
  const leftOut = answer.value?.left_out ?? 0;
  return (
    <div class="sheet wide">
      <div class="tools">
        <Finder />
        <span class="note">Times are summed over all ranks and threads.</span>
      </div>
      <Loaded answer={answer}>{children}</Loaded>
      {leftOut > 0 && (
        <p class="note">The smallest {format.plural(leftOut, "row")} are only in `hetscope report --all`.</p>
      )}
    </div>
  );
}

export function FunctionsPage({ trace, layout }: PageProps): JSX.Element {
  const matches = matcher(get("find") ?? "");
  const table = (name: string, title: string, rows: Times[]) => (
    <Table name={name} columns={[nameColumn<Times>(layout, title), ...timeColumns()]} rows={rows.filter(matches)} />
  );
  return (
    <ProfilePage trace={trace}>
      {({ functions, kernels }) => [
        table("functions", "Function", functions),
        kernels.length > 0 && table("kernels", "On devices", kernels),
      ]}
    </ProfilePage>
  );
}

export function SitesPage({ trace, layout }: PageProps): JSX.Element {
  type Row = Profile["sites"][number];
  const matches = matcher(get("find") ?? "");
  const columns = [
    nameColumn<Row>(layout),
    texts<Row>("Site", format.site, (row) => <SiteLink location={row} />),
    ...timeColumns<Row>(),
  ];
  return (
    <ProfilePage trace={trace}>
      {({ sites }) => <Table name="sites" columns={columns} rows={sites.filter(matches)} />}
    </ProfilePage>
  );
}
