import { ShelflifeError } from './error.ts';

/** Names the first thing in a value that JSON would quietly turn into something else. */
function findNonJson(value: unknown, dates: boolean): string | undefined {
  if (typeof value === 'string' || typeof value === 'boolean' || value === null) return undefined;
  if (typeof value === 'number') return Number.isFinite(value) ? undefined : String(value);
  if (typeof value !== 'object') return value === undefined ? 'undefined' : `a ${typeof value}`;
  const isList = Array.isArray(value);
  if (!isList) {
    const kind = value.constructor === Object ? '[object Object]' : Object.prototype.toString.call(value);
    if (dates && kind === '[object Date]') return Number.isNaN(Number(value)) ? 'an invalid Date' : undefined;
    if (kind !== '[object Object]') return `an instance of ${kind.slice(8, -1)}`;
    if (typeof (value as { toJSON?: unknown }).toJSON === 'function') return undefined;
  }
  for (const item of isList ? value : Object.values(value)) {
    const found = item === undefined && !isList ? undefined : findNonJson(item, dates);
    if (found) return found;
  }
  return undefined;
}

/** Refuses a value that would not come back as it went in. With `dates`, a Date may become ISO text. */
export function writeJson(value: unknown, dates = false): string {
  const hint = 'Use objects, arrays, strings, finite numbers, booleans and null. For a Date, store its toISOString().';
  let json: string | undefined;
  let found: string | undefined;
  try {
    json = JSON.stringify(value);
    found = findNonJson(value, dates);
  } catch (cause) {
    const [why] = String((cause as Error).message).split('\n');
    throw new ShelflifeError('USAGE', `This value cannot be written as JSON: ${why}.`, { hint, cause });
  }
  if (found || json === undefined) {
    throw new ShelflifeError('USAGE', `This value holds ${found}, which would not come back as it went in.`, { hint });
  }
  return json;
}
