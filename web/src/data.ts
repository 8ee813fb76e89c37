// Asks the server, or the single file's own data. Long work is polled.

import { signal } from "@preact/signals";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Progress, Question, Routes, Rows, Status } from "./answers";
import { embedded } from "./embedded";

const POLL_MS = 200;
const token = new URLSearchParams(location.search).get("token") ?? "";

type Reply<T> = { value: T } | { progress: Progress };

async function request(route: string, question: Question, options: RequestInit = {}): Promise<Response> {
  const given = Object.entries(question).filter(([, value]) => value !== undefined);
  const query = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  const headers = { Authorization: `Bearer ${token}` };
  const response = await fetch(`api/page/${route}?${query}`, { headers, ...options }).catch(() => {
    throw new Error("The server does not answer. Start `hetscope view` again, and open its new address.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export async function ask<R extends keyof Routes>(route: R, question: Question): Promise<Reply<Routes[R]>> {
  if (embedded) return { value: embedded.answer(route, question) as Routes[R] };
  const response = await request(route, question);
  const body: unknown = await response.json();
  return response.status === 202 ? { progress: body as Progress } : { value: body as Routes[R] };
}

/** The one request that stays open. The server gives up the query when it is aborted. */
export async function runSql(trace: number, body: string, signal: AbortSignal): Promise<Rows> {
  const response = await request("sql", { trace }, { method: "POST", body, signal });
  const reply = (await response.json()) as Rows | { problem: string };
  if ("problem" in reply) throw new Error(reply.problem);
  return reply;
}

/** The latest failure, which the page shows until something succeeds. */
export const failure = signal<string | null>(null);
export const statuses = signal<Status[]>([]);
/** Whether it is known that there is only GPU code or a report to show. */
export const hasNoTrace = signal(false);

export function fail(cause: unknown): void {
  failure.value = cause instanceof Error ? cause.message : String(cause);
}

const pause = () => new Promise((resolve) => setTimeout(resolve, POLL_MS));

export async function watchStatus(): Promise<void> {
  do {
    const reply = await ask("status", {});
    if ("value" in reply) [statuses.value, hasNoTrace.value] = [reply.value, reply.value.length === 0];
    await pause();
  } while (statuses.value.some((status) => status.progress));
}

export interface Answer<T> {
  /** It stays until a newer one comes. */
  value?: T;
  progress?: Progress;
  /** Whether the value answers the question as it now stands. */
  isCurrent: boolean;
}

const isPartial = (value: unknown) => value instanceof Object && "is_partial" in value && value.is_partial === true;

/** One request is under way at a time, so a quick zoom skips the views in between. */
export function useAnswer<R extends keyof Routes>(route: R, question: Question | null): Answer<Routes[R]> {
  const versions = statuses.value.map((status) => status.version).join();
  const key = JSON.stringify(question);
  const [state, setState] = useState<{ key?: string; value?: Routes[R]; progress?: Progress }>({});
  const own = useRef({ key, question, isBusy: false, isDue: false, isGone: false }).current;
  Object.assign(own, { key, question });

  useEffect(() => () => void (own.isGone = true), []);
  useEffect(() => {
    const work = async () => {
      while (own.isDue && own.question && !own.isGone) {
        own.isDue = false;
        const asked = own.key;
        const reply = await ask(route, own.question).catch(fail);
        // A newer question may be due, and may succeed.
        if (!reply) continue;
        failure.value = null;
        setState((before) => ("value" in reply ? { key: asked, value: reply.value } : { ...before, ...reply }));
        if (asked === own.key && (!("value" in reply) || isPartial(reply.value))) {
          await pause();
          own.isDue = true;
        }
      }
    };
    own.isDue = true;
    if (own.isBusy) return;
    own.isBusy = true;
    void work().finally(() => (own.isBusy = false));
  }, [key, versions]);
  return { ...(question && state), isCurrent: state.key === key };
}
