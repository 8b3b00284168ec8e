// Talking to replay, and the choices that the page's address holds.

const PATIENCE_MS = 10_000;

/** Replay answered, with an error of its own. */
export class Refusal extends Error {
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

/** Gets JSON from below dashboard/. A last argument that is an object is the query. */
export async function ask(...parts) {
  const query = typeof parts.at(-1) === "object" ? parts.pop() : {};
  // The base leaves out any password in the page's address, which fetch refuses.
  const url = new URL(["dashboard", ...parts].map(encodeURIComponent).join("/"), location.origin + location.pathname);
  url.search = new URLSearchParams(query);
  const response = await fetch(url, { cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MS) });
  const body = await response.json();
  if (!response.ok) throw new Refusal(body.error);
  return body;
}

export const choice = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export function choose(values) {
  location.hash = new URLSearchParams(values);
}
