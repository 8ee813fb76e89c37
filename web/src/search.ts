import type { Location } from "./answers";

/** By the server's rule: a part of the name, the caller or the site, in any letter case. */
export function matcher(text: string): (row: { name: string } & Partial<Location>) => boolean {
  const part = text.trim().toLowerCase();
  return (row) => [row.name, row.caller, row.site].some((own) => own?.toLowerCase().includes(part));
}
