// The order of keys and values, from "How query data is ordered" in Google's documentation.

function asInteger(key) {
  const number = /^-?0*\d{1,10}$/.test(key) ? Number(key) : Number.NaN;
  return number >= -(2 ** 31) && number < 2 ** 31 ? number : undefined;
}

const compare = (a, b) => (a < b ? -1 : a > b ? 1 : 0);

/** Keys that are 32-bit integers come first. The SDK sends the two bracketed names as open ends. */
export function compareKeys(a, b) {
  if (a === b) return 0;
  if (a === '[MIN_NAME]' || b === '[MAX_NAME]') return -1;
  if (b === '[MIN_NAME]' || a === '[MAX_NAME]') return 1;
  const [x, y] = [asInteger(a), asInteger(b)];
  if (x === undefined || y === undefined) return x === y ? compare(a, b) : x === undefined ? 1 : -1;
  return x - y || a.length - b.length;
}

const RANKS = { undefined: 0, boolean: 1, number: 2, string: 3, object: 4 };

/** Missing, then false and true, numbers, texts and objects, which are all equal. */
export function compareValues(a, b) {
  return RANKS[typeof a] - RANKS[typeof b] || (typeof a === 'object' ? 0 : compare(a, b));
}

export const compareEntries = (a, b) => compareValues(a.value, b.value) || compareKeys(a.key, b.key);

/** How many of the sorted entries come before `bound`, or with `inclusive` are not after it. */
export function position(entries, bound, inclusive = false) {
  let [low, high] = [0, entries.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    const order = compareEntries(entries[middle], bound);
    if (order < 0 || (inclusive && order === 0)) low = middle + 1;
    else high = middle;
  }
  return low;
}
