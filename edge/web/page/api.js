// Talking to the device. A failure is an Error whose message can be shown as it is.

export const PATIENCE_MS = 8000; // a device that lost power refuses nothing: it just never answers

export function address(path, query = {}) {
  // Built without the page's own user and password, which fetch refuses.
  const url = new URL(path, location.origin + location.pathname);
  url.search = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  return url;
}

export async function ask(path, query, method = "GET", body = undefined) {
  const headers = { "X-Requested-With": "fetch" };
  const options = { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(PATIENCE_MS) };
  const response = await fetch(address(path, query), options).catch(() => {
    throw new Error("The device is not answering.");
  });
  if (response.status === 401) {
    throw new Error("The device refuses the token. Reload the page, and give the new one.");
  }
  if (response.ok) return response.json();
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.error ?? `The device answered with status ${response.status}.`);
}

/** Asks for each update only when the last has arrived, so that a slow link gets fewer. */
export async function repeat(update, pauseMs) {
  for (;;) {
    if (!document.hidden) await update().catch(console.warn);
    await new Promise((resume) => setTimeout(resume, pauseMs));
  }
}

/** The view and its choices live in the address, so that Back and bookmarks work. */
export const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export function go(choices) {
  location.hash = new URLSearchParams(Object.entries(choices).filter(([, value]) => value));
}
