import { type Format, formatThatFits, readTime } from '../policy/time-format.ts';
import type { StoredRecord } from './inspector.ts';

const DEEPEST = 3;

/** The last part of a path, as lower-case words with single spaces: `meta.expiresAt` is "expires at". */
const wordsOf = (field: string): string =>
  (field.split('.').at(-1) ?? '')
    .replace(/([a-z])([A-Z])/g, '$1 $2')
    .replace(/[\s_-]+/g, ' ')
    .trim()
    .toLowerCase();

const DEADLINE = /expir|\bttl\b|^exp$|^valid ?(until|till?|to|thru)$|^(delete|purge|remove) ?(at|after|on)$|过期|失效/;
const BIRTH = /^(date ?)?(creat(ed?|ion)|insert(ed)?)( ?(at|on|date|time|ts))?$|^gmt create$|^ctime$|创建时间/;
const ENDING = /^(deleted|archived|closed|completed|finished|cancell?ed|revoked|removed|trashed|resolved)/;
const ACTIVITY = /^(updated?|modified|logged|sent|received|last \w+)( ?(at|on|date|time))?$|^(timestamp|ts)$|更新时间/;

export const namesDeadline = (field: string): boolean => DEADLINE.test(wordsOf(field));
/** Whether most records are meant to lack the field. */
export const namesEnding = (field: string): boolean => ENDING.test(wordsOf(field));
export const namesBirth = (field: string): boolean => BIRTH.test(wordsOf(field));
/** Whether the name says that the field holds when something happened, which cannot be in the future. */
export const namesStart = (field: string): boolean => namesBirth(field) || ACTIVITY.test(wordsOf(field));

/** Each dotted path of a record that leads through plain objects only, with its value. */
export function* leavesOf(data: object, above: readonly string[] = []): Generator<[string, unknown]> {
  for (const [key, value] of Object.entries(data)) {
    const path = [...above, key];
    const plain = typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype;
    if (plain && path.length < DEEPEST) yield* leavesOf(value, path);
    else yield [path.join('.'), value];
  }
}

/** A value as a time in whatever format fits it: for advice only. */
export function guessTime(value: unknown): { format: Format; time: number } | undefined {
  const format = formatThatFits(value);
  return format && { format, time: readTime(value, { format, textZone: 'UTC' }) as number };
}

export interface TimeFieldGuess {
  readonly field: string;
  /** The commonest format of its values. */
  readonly format: Format;
  readonly values: readonly { readonly id: string; readonly time: number }[];
}

/** The fields with a fitting name that hold times, the fullest first. */
export function timeFields(records: readonly StoredRecord[], named: (field: string) => boolean): TimeFieldGuess[] {
  const found = new Map<string, { field: string; format: Format; values: { id: string; time: number }[] }>();
  for (const { id, data } of records) {
    for (const [field, value] of leavesOf(data)) {
      const guess = named(field) ? guessTime(value) : undefined;
      if (!guess || guess.format === 'objectId' || guess.format === 'pushId') continue;
      const key = `${guess.format} ${field}`;
      const entry = found.get(key) ?? { field, format: guess.format, values: [] };
      found.set(key, entry);
      entry.values.push({ id, time: guess.time });
    }
  }
  const fullest = [...found.values()].sort((a, b) => b.values.length - a.values.length);
  return fullest.filter((one) => fullest.find(({ field }) => field === one.field) === one);
}
