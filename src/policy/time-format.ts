import { readIso } from './iso-text.ts';

export const FORMATS = ['date', 'millis', 'seconds', 'iso', 'objectId', 'pushId'] as const;
/** How a time is stored. */
export type Format = (typeof FORMATS)[number];

/** A smaller number means a time before March 1973: a wrong unit or a "never" marker. */
export const LEAST_MILLIS = 1e11;
export const LEAST_SECONDS = 1e8;
/** A larger number means a time after the year 5000: a wrong unit or a "never" marker. */
export const MOST_MILLIS = 1e14;
export const MOST_SECONDS = 1e11;

/** Why a stored value is not a time. `marker` is a number such as 0 or -1, which stands for "never". */
export type Problem = 'missing' | 'null' | 'marker' | 'type' | 'unit' | 'unreadable' | 'no-zone';

/** The part of a policy that says how to read its field. */
export interface TimeField {
  readonly format: Format;
  /** The zone of text that names none. Without it, such text is not read. */
  readonly textZone?: string | undefined;
}

const PUSH_ID_DIGITS = '-0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz';
const BSON_NUMBERS = new Set<unknown>(['Long', 'Double', 'Int32', 'Decimal128']);

// Drivers' values are known by their shape: they may come from the user's own copy of the driver.
type Foreign = {
  _bsontype?: string;
  seconds?: number;
  nanoseconds?: number;
  toMillis?: unknown;
  toHexString?(): string;
};

function readDate(value: unknown): number | Problem {
  if (value instanceof Date) return Number.isNaN(value.getTime()) ? 'unreadable' : value.getTime();
  const { toMillis, seconds = Number.NaN, nanoseconds = Number.NaN } = value as Foreign;
  const time = seconds * 1000 + Math.ceil(nanoseconds / 1e6);
  return typeof toMillis === 'function' && !Number.isNaN(time) ? time : 'type';
}

/** A number that a driver gives as a bigint or in a class of its own, as a plain one. Anything else stays as it is. */
export function plainNumber(value: unknown): unknown {
  const wrapped = typeof value === 'bigint' || BSON_NUMBERS.has((value as Foreign | undefined)?._bsontype);
  return wrapped ? Number(String(value)) : value;
}

function readNumber(value: unknown, least: number, most: number, unit: number): number | Problem {
  const number = plainNumber(value);
  if (typeof number !== 'number') return 'type';
  if (Number.isNaN(number)) return 'unreadable';
  if (number <= 0 || number >= Number.MAX_SAFE_INTEGER) return 'marker';
  if (number < least || number >= most) return 'unit';
  // Multiplying a fraction of a second can land a hair above the millisecond that it stands for.
  const time = Math.ceil(number * unit);
  return (time - 1) / unit >= number ? time - 1 : time;
}

function readPushId(value: unknown): number | Problem {
  if (typeof value !== 'string') return 'type';
  if (!/^[\w-]{20}$/.test(value)) return 'unreadable';
  const time = [...value.slice(0, 8)].reduce((sum, digit) => sum * 64 + PUSH_ID_DIGITS.indexOf(digit), 0);
  // Push ids start with "-" until the year 2109. Any other key of this length only looks like one.
  return time >= LEAST_MILLIS && value.startsWith('-') ? time : 'unreadable';
}

/** A stored value as whole milliseconds since 1970, rounded up, or why it is not a time in this format. */
export function readTime(value: unknown, { format, textZone }: TimeField): number | Problem {
  if (value === undefined) return 'missing';
  if (value === null) return 'null';
  switch (format) {
    case 'date':
      return readDate(value);
    case 'millis':
      return readNumber(value, LEAST_MILLIS, MOST_MILLIS, 1);
    case 'seconds':
      return readNumber(value, LEAST_SECONDS, MOST_SECONDS, 1000);
    case 'pushId':
      return readPushId(value);
    case 'objectId': {
      const id = value as Foreign;
      return id._bsontype === 'ObjectId' && id.toHexString
        ? Number.parseInt(id.toHexString().slice(0, 8), 16) * 1000
        : 'type';
    }
    case 'iso': {
      if (typeof value !== 'string') return 'type';
      const reading = readIso(value, textZone);
      return 'time' in reading ? reading.time : reading.problem;
    }
  }
}

/** The format in which a value reads as a time, for advice. Nothing is ever deleted on such a guess. */
export function formatThatFits(value: unknown): Format | undefined {
  return FORMATS.find((format) => typeof readTime(value, { format, textZone: 'UTC' }) === 'number');
}

/** The first 8 characters of the push ids that are made at `time`. */
export function pushIdPrefix(time: number): string {
  return Array.from({ length: 8 }, (_, place) => PUSH_ID_DIGITS[Math.floor(time / 64 ** (7 - place)) % 64]).join('');
}

/** The formats in which shelflife can write a time. The others are ids, which carry their own. */
export type WritableFormat = Exclude<Format, 'objectId' | 'pushId'>;

export function isWritable(format: Format): format is WritableFormat {
  return format !== 'objectId' && format !== 'pushId';
}

/** A time as it is stored. Seconds are rounded up, so that a record is never early. */
export function writeTime(time: number, format: WritableFormat): Date | number | string {
  switch (format) {
    case 'date':
      return new Date(time);
    case 'millis':
      return time;
    case 'seconds':
      return Math.ceil(time / 1000);
    case 'iso':
      return new Date(time).toISOString();
  }
}
