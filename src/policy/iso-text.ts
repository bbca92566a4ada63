import { DAY, HOUR, MINUTE, SECOND } from './duration.ts';
import { offsetOfWallClock } from './time-zone.ts';

/** Texts that are spelled alike sort in time order. Texts that are not, do not. */
export interface Spelling {
  readonly separator: string;
  readonly offset: number;
  /** How many characters come before any fraction or zone: 10 (a date), 16 (minutes) or 19 (seconds). */
  readonly length: number;
}

export type IsoReading = { time: number; spelling: Spelling } | { problem: 'unreadable' | 'no-zone' };

const ISO =
  /^(\d{4})-(\d\d)-(\d\d)(?:([T ])(\d\d):(\d\d)(?::(\d\d)(?:[.,](\d{1,12}))?)? ?(?:(Z|z|UTC|GMT)|([+-])(\d\d)(?::?([0-5]\d))?)?)?$/;
export const WIDEST_OFFSET = 14 * HOUR;
const UNREADABLE = { problem: 'unreadable' } as const;

/** Reads ISO 8601 text. Text with no zone is read in `textZone`, if there is one. */
export function readIso(text: string, textZone: string | undefined): IsoReading {
  const match = ISO.exec(text);
  if (!match) return UNREADABLE;
  const [, year, month, day, separator, hour, minute, second, fraction, utc, sign, offsetHours, offsetMinutes] = match;
  const date = new Date(Date.UTC(Number(year), Number(month) - 1, Number(day)));
  // Date rolls 30 February over. Years such as 0000 and 0001 are other languages' "no value".
  if (date.getUTCMonth() !== Number(month) - 1 || Number(year) < 1000) return UNREADABLE;
  const [h, m, s] = [Number(hour ?? 0), Number(minute ?? 0), Number(second ?? 0)];
  if (h > 23 || m > 59 || s > 59) return UNREADABLE;
  const ms = fraction ? Math.ceil(Number(fraction.padEnd(12, '0')) / 1e9) : 0;
  const wall = date.getTime() + h * HOUR + m * MINUTE + s * SECOND + ms;

  let offset = 0;
  if (sign) {
    offset = (Number(offsetHours) * HOUR + Number(offsetMinutes ?? 0) * MINUTE) * (sign === '-' ? -1 : 1);
    if (Math.abs(offset) > WIDEST_OFFSET) return UNREADABLE;
  } else if (!utc) {
    if (textZone === undefined) return { problem: 'no-zone' };
    offset = offsetOfWallClock(wall, textZone);
  }
  const length = second ? 19 : minute ? 16 : 10;
  return { time: wall - offset, spelling: { separator: separator ?? 'T', offset, length } };
}

/** Both ends are included. */
export interface TextRange {
  readonly min: string;
  readonly max: string;
}

const FIRST_WALL = Date.UTC(1000, 0, 1);
const LAST_WALL = Date.UTC(10_000, 0, 1) - 1;

function spell(wall: number, { separator, length }: Omit<Spelling, 'offset'>): string {
  const within = Math.min(Math.max(wall, FIRST_WALL), LAST_WALL);
  return new Date(within).toISOString().slice(0, length).replace('T', separator);
}

/** The range that holds every text, in any spelling, that means `time` or earlier. It holds some later ones too. */
export function textUpTo(time: number): TextRange {
  return { min: '1000-', max: `${spell(time + WIDEST_OFFSET, { separator: 'T', length: 19 })}~` };
}

/** The ranges that hold every text of one spelling between two times, and little else. */
export function textBetween(from: number, to: number, spelling: Spelling): TextRange[] {
  const [first, last] = [from + spelling.offset, to + spelling.offset];
  const ranges: TextRange[] = [];
  // One range a day: a range across midnight would take in the whole day of the other separator.
  for (let day = Math.floor(first / DAY) * DAY; day <= last; day += DAY) {
    const min = spell(Math.max(first, day), spelling);
    if (spelling.length > 10) ranges.push({ min, max: `${spell(Math.min(last, day + DAY - 1), spelling)}~` });
    else if (day >= first) ranges.push({ min, max: min });
  }
  return ranges;
}
