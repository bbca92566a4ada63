import { ShelflifeError } from './error.ts';

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
export const YEAR = 365 * DAY;
const LONGEST = 1000 * YEAR;

/** A length of time. Months stand apart because their length depends on the calendar. */
export interface Lifetime {
  readonly months: number;
  readonly ms: number;
}

const UNITS: [spelling: RegExp, unit: keyof Lifetime, size: number][] = [
  [/^(ms|msecs?|millis|milliseconds?|毫秒)$/, 'ms', 1],
  [/^(s|secs?|seconds?|秒钟?)$/, 'ms', SECOND],
  [/^(m|mins?|minutes?|分钟?)$/, 'ms', MINUTE],
  [/^(h|hrs?|hours?|个?小时)$/, 'ms', HOUR],
  [/^(d|days?|天)$/, 'ms', DAY],
  [/^(w|wks?|weeks?|周)$/, 'ms', 7 * DAY],
  [/^(mos?|months?|个月)$/, 'months', 1],
  [/^(y|yrs?|years?|年)$/, 'months', 12],
];

const PART = /(\d+(?:\.\d+)?)\s*(\p{L}+)(?:,?\s*(?:and\s+)?(?=\d)|$)/uy;

function refuse(text: unknown, why: string, hint = 'Write it like 90s, 15m, 1h30m or 7d.'): never {
  throw new ShelflifeError('USAGE', `The duration ${JSON.stringify(String(text))} ${why}.`, { hint });
}

/** Rewrites `P1M2DT3M` as `1mo2D3min`: only ISO 8601 says by position what an M is. */
function fromIso8601(text: string): string {
  const match = /^P((?:[\d.]+[YMWD])*)(?:T((?:[\d.]+[HMS])+))?$/i.exec(text);
  return match ? (match[1] ?? '').replace(/m/i, 'mo') + (match[2] ?? '').replace(/m/i, 'min') : text;
}

/** Reads a duration that may count months and years. */
export function parseLifetime(input: unknown): Lifetime {
  const typed = typeof input === 'number' ? String(input) : input;
  if (typeof typed !== 'string' || typed.length > 100) refuse(input, 'is not a duration');
  const text = fromIso8601(typed.normalize('NFKC').trim());
  if (text === '') refuse(input, 'is empty');
  if (text.startsWith('-')) refuse(input, 'is negative');
  if (/^[\d.]+$/.test(text)) refuse(input, 'has no unit', `Add one, as in ${text}s, ${text}m, ${text}h or ${text}d.`);

  const total = { months: 0, ms: 0 };
  const used = new Set<RegExp>();
  for (PART.lastIndex = 0; PART.lastIndex < text.length; ) {
    const [, amount, spelled = ''] = PART.exec(text) ?? refuse(input, 'cannot be read');
    if (spelled === 'M') {
      refuse(input, 'could mean minutes or months', `Write ${amount}m for minutes, or count the months in days.`);
    }
    const [spelling, unit, size] =
      UNITS.find(([known]) => known.test(spelled.toLowerCase())) ?? refuse(input, `has the unknown unit "${spelled}"`);
    if (used.has(spelling)) refuse(input, 'gives one unit twice');
    used.add(spelling);
    total[unit] += Number(amount) * size;
  }
  if (!Number.isInteger(total.months)) refuse(input, 'is not a whole number of months', 'Count it in days.');
  if (total.months * 30 * DAY + total.ms > LONGEST) refuse(input, 'is longer than 1,000 years', 'Shorten it.');
  return { months: total.months, ms: Math.round(total.ms) };
}

/** Reads a duration of fixed length, in milliseconds. */
export function parseDuration(input: unknown): number {
  const { months, ms } = parseLifetime(input);
  if (months > 0) {
    const days = Math.floor(months / 12) * 365 + (months % 12) * 30 + Math.ceil(ms / DAY);
    refuse(input, 'counts months or years, whose length varies', `Count it in days, such as ${days}d.`);
  }
  return ms;
}

const SHOWN: [label: string, size: number][] = [
  ['d', DAY],
  ['h', HOUR],
  ['m', MINUTE],
  ['s', SECOND],
  ['ms', 1],
];

/** Writes a duration as `16h 40m`: exactly, or cut to its first `units` units. */
export function formatDuration(ms: number, units: number = SHOWN.length): string {
  let rest = Math.round(Math.abs(ms));
  const largest = SHOWN.findIndex(([, size]) => size <= rest);
  if (largest < 0) return '0s';
  const parts: string[] = [];
  for (const [label, size] of SHOWN.slice(largest, largest + units)) {
    if (rest >= size) parts.push(`${Math.floor(rest / size)}${label}`);
    rest %= size;
  }
  return parts.join(' ');
}
