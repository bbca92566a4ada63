import { createHash } from 'node:crypto';

/** Where shelflife keeps what is its own. */
export const OWN = '_shelflife';

/** A whole path may take 768 bytes, so a key of ours leaves room for the collection. */
const LONGEST_KEY = 300;
const HASH_MARK = '%%';
// Beside what the database forbids: surrogates, which the SDK may cut in two, and the character that ends a range.
const UNSAFE = /[.#$/[\]%\p{Cc}\ud800-\udfff\uffff\u{10000}-\u{10ffff}]/gu;
// The SDK takes "-0" and "00" for one key, and trips over these two names.
export const TREACHEROUS = /^(-0+|__proto__|hasOwnProperty)$/;

export const segmentsOf = (path: string): string[] => path.split('/').filter(Boolean);
export const join = (...parts: string[]): string => parts.filter(Boolean).join('/');
export const isWildcard = (segment: string): boolean => segment.startsWith('$');
export const isKey = (text: string): boolean => /^[^.#$/[\]\p{Cc}]+$/u.test(text);
/** Whether each segment is a key or a wildcard. */
export const isPattern = (segments: readonly string[]): boolean =>
  segments.every((segment) => isKey(isWildcard(segment) ? segment.slice(1) : segment));
/** A dotted field as the database spells it. */
export const fieldPath = (field: string): string => field.replaceAll('.', '/');
export const digest = (text: string): string => createHash('sha256').update(text, 'utf16le').digest('hex').slice(0, 40);

/** Whether two paths agree as far as both go. `pattern` may hold wildcards. */
export const agrees = (pattern: readonly string[], path: readonly string[]): boolean =>
  pattern.every((segment, at) => at >= path.length || isWildcard(segment) || segment === path[at]);

function asInteger(key: string): number | undefined {
  const number = /^-?0*\d{1,10}$/.test(key) ? Number(key) : Number.NaN;
  return number >= -(2 ** 31) && number < 2 ** 31 ? number : undefined;
}

/** The database's order of keys, in which those that are 32-bit integers come first. */
export function compareKeys(a: string, b: string): number {
  const [x, y] = [asInteger(a), asInteger(b)];
  if (x !== undefined && y !== undefined) return x - y || a.length - b.length;
  if (x !== y) return x === undefined ? 1 : -1;
  return a < b ? -1 : Number(a > b);
}

function percent(unit: string): string {
  const hex = unit.charCodeAt(0).toString(16).toUpperCase();
  return hex.length > 2 ? `%u${hex}` : `%${hex.padStart(2, '0')}`;
}

/** Text in characters that a key may hold. What starts alike is escaped alike. */
export const escapeKey = (text: string): string => text.replace(UNSAFE, (one) => one.split('').map(percent).join(''));

export const unescapeKey = (key: string): string =>
  key.replace(/%(?:u(\w{4})|(\w\w))?/g, (_, wide?: string, narrow?: string) =>
    (wide ?? narrow) ? String.fromCharCode(Number.parseInt(wide ?? narrow ?? '', 16)) : '',
  );

/** How many characters of the escaped text are sure to be at the start of its key. */
export const KEPT_START = 80;

/** A key for any text. A long text gets its start and a hash, so whoever stores it must keep the text beside it. */
export function keyFor(text: string): string {
  if (text === '') return '%';
  const key = TREACHEROUS.test(text) ? percent(text) + text.slice(1) : escapeKey(text);
  return Buffer.byteLength(key) <= LONGEST_KEY ? key : key.slice(0, KEPT_START) + HASH_MARK + digest(text);
}

export const isHashed = (key: string): boolean => key.includes(HASH_MARK);

const escapeUnit = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).toUpperCase()}`;

/**
 * The same JSON with no emoji in it. The SDK cuts a long message every 16,384 characters, and a surrogate pair that
 * is cut arrives as two replacement characters. Capitals tell these escapes from those of JSON.stringify.
 */
export const protectJson = (json: string): string => json.replace(/[\ud800-\udfff]/g, escapeUnit);

export const restoreJson = (json: string): string =>
  json.replace(/\\\\|\\u(D[89A-F][\dA-F]{2})/g, (all, unit?: string) =>
    unit ? String.fromCharCode(Number.parseInt(unit, 16)) : all,
  );
