import { DAY, HOUR, MINUTE, parseDuration, SECOND } from './duration.ts';
import { ShelflifeError } from './error.ts';
import { inZone } from './time-zone.ts';

/** Reads `500/s`, `10,000 per minute` or `50/10s` as records a second. */
export function parseRate(text: string): number {
  const match = /^(\d+(?:,\d{3})*(?:\.\d+)?) *(?:\/|per) *(\d*) *(\p{L}+)$/iu.exec(text.normalize('NFKC').trim());
  const rate = match && Number(match[1]?.replaceAll(',', '')) / (parseDuration(`${match[2] || 1}${match[3]}`) / SECOND);
  if (rate && Number.isFinite(rate)) return rate;
  throw new ShelflifeError('USAGE', `${JSON.stringify(text)} is not a rate above zero.`, {
    hint: 'Write it like 500/s or 10000/m. To stop a policy, pause it.',
  });
}

/** Hours of the day, as milliseconds after midnight. `start` is greater than `end` across midnight. */
export interface Window {
  readonly start: number;
  readonly end: number;
}

export function parseWindow(text: string): Window {
  const match = /^(\d\d?):([0-5]\d) *(?:[-–—~]|to) *(\d\d?):([0-5]\d)$/i.exec(text.normalize('NFKC').trim()) ?? [];
  const at = (group: number): number => Number(match[group]) * HOUR + Number(match[group + 1]) * MINUTE;
  const [start, end] = [at(1), at(3)];
  if (start < DAY && end <= DAY && start !== end) return { start, end };
  throw new ShelflifeError('USAGE', `${JSON.stringify(text)} is not a window.`, {
    hint: 'Write two different times of day, like "01:00-05:00" or "22:00-06:00".',
  });
}

/** How long, by the wall clock of `timeZone`, until the window opens: 0 while it is open. */
export function untilOpen({ start, end }: Window, now: number, timeZone: string): number {
  const wall = (now + inZone(now, timeZone).offsetNanoseconds / 1e6) % DAY;
  const open = start < end ? wall >= start && wall < end : wall >= start || wall < end;
  return open ? 0 : (start - wall + DAY) % DAY;
}
