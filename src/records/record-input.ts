import { ShelflifeError } from '../policy/error.ts';
import { writeJson } from '../policy/json-value.ts';

/** In bytes of JSON. It is the same on every store, and what Firestore can hold in a document. */
export const LARGEST_VALUE = 1_000_000;
export const LONGEST_ID = 1000;

export function checkId(id: string): void {
  if (typeof id !== 'string') {
    throw new ShelflifeError('USAGE', `A record's id must be a string, not ${id === null ? id : typeof id}.`, {
      hint: 'Pass String(id) if it is a number.',
    });
  }
  if (id.length > LONGEST_ID) {
    throw new ShelflifeError('TOO_BIG', `This id has ${id.length} characters; the limit is ${LONGEST_ID}.`, {
      hint: 'Use a hash of it.',
    });
  }
}

/** A string is iterable too, and would be taken letter by letter. */
export function toList<T>(items: Iterable<T>): T[] {
  if (typeof items === 'object' && items !== null && Symbol.iterator in items) return [...items];
  throw new ShelflifeError('USAGE', 'This takes a list.', { hint: 'Pass an array, a Set or a Map.' });
}

export function toIds(ids: Iterable<string>): string[] {
  const list = toList(ids);
  list.forEach(checkId);
  return list;
}

function toJson(value: unknown): string {
  const json = writeJson(value);
  if (json.length * 3 > LARGEST_VALUE && Buffer.byteLength(json) > LARGEST_VALUE) {
    const message = `This value takes ${Buffer.byteLength(json)} bytes as JSON; the limit is ${LARGEST_VALUE}.`;
    throw new ShelflifeError('TOO_BIG', message, { hint: 'Split it, or keep it elsewhere and store its address.' });
  }
  return json;
}

/** A checked entry, which has no time yet. */
export function toRow(entry: readonly [id: string, value: unknown]): { id: string; json: string; time: unknown } {
  if (!Array.isArray(entry)) {
    throw new ShelflifeError('USAGE', 'Each entry must be a pair.', { hint: 'Pass [[id, value], …] or a Map.' });
  }
  checkId(entry[0]);
  return { id: entry[0], json: toJson(entry[1]), time: undefined };
}

export function fromJson<T>(json: string): T {
  try {
    return JSON.parse(json);
  } catch {
    // The parser's own message would quote the record.
    throw new ShelflifeError('FORMAT', "A record's stored value is not JSON.", { hint: 'Set or delete that record.' });
  }
}
