import { randomBytes } from 'node:crypto';
import { MOST_MILLIS } from '../policy/time-format.ts';

// The format's version, the time, this process, and a counter that keeps one millisecond's records in order.
// The version is a letter, as the Realtime Database sorts keys that look like numbers apart.
const ID = /^a([0-9a-z]{9})[0-9a-f]{16}[0-9a-z]{8}$/;
const writer = randomBytes(8).toString('hex');
let counter = 0;

/** Sorts after every id of an earlier time, and before every id of this time or a later one. */
export function idBound(time: number): string {
  return `a${Math.min(Math.max(time, 0), MOST_MILLIS).toString(36).padStart(9, '0')}`;
}

export function newId(time: number): string {
  return `${idBound(time)}${writer}${(counter++).toString(36).padStart(8, '0')}`;
}

/** Undefined for anything that is not an id. */
export function timeOfId(id: unknown): number | undefined {
  const digits = typeof id === 'string' ? ID.exec(id)?.[1] : undefined;
  return digits === undefined ? undefined : Number.parseInt(digits, 36);
}
