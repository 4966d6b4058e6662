// Numbers, times and events in words.

export const NOTHING = "nothing of interest";
export const HOUR_MS = 3600e3;
export const DAY_MS = 24 * HOUR_MS;

export const nameOf = (label) => label ?? "no label";
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
export const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

export function percent(share) {
  if (share === 0 || share >= 0.0995) return `${Math.round(100 * share)}%`;
  return `${(100 * share).toFixed(share < 0.001 ? 2 : 1)}%`;
}

export function duration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

// A time is text from the camera's own clock. Sums treat it as UTC, so that no zone can shift it.
export const toMinute = (time) => time.slice(0, 16).replace("T", " ");
export const toSecond = (time) => time.slice(0, 19).replace("T", " ");
export const clockMs = (time) => Date.parse(`${time.slice(0, 10)}T${time.slice(11, 16) || "00:00"}Z`);
export const later = (time, ms) => new Date(clockMs(time) + ms).toISOString().slice(0, 16).replace("T00:00", "");

/** A range leaves its `until` out, whereas a person names the last day that it holds. */
export const lastDayBefore = (until) => later(until, -60e3).slice(0, 10);

const REASONS = { unknown: "unlike anything known", unsure: "unsure", retired: "a retired class" };

/** Who gave an event its best label, and how sure that is. */
export function provenance({ best_by, best_confidence, best_label, label, reason, top, isUnsent }) {
  if (isUnsent) return { text: "saving…" };
  if (best_by === "person") return { text: best_label === label ? "✓ confirmed" : "✓ named", tone: "good" };
  if (best_by === "suggestion") return { text: `suggested, ${percent(best_confidence)} sure`, tone: "wary" };
  if (best_by === "model") return { text: `model, ${percent(best_confidence)} sure` };
  const isGuess = reason === "unsure" && top.length;
  return { text: isGuess ? `perhaps ${top[0].label}` : (REASONS[reason] ?? ""), tone: "wary" };
}
