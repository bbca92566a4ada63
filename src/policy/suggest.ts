import { distance } from 'fastest-levenshtein';

const fold = (name: string): string => name.toLowerCase().replace(/[\s_-]/g, '');

/** The candidate that `name` is probably a misspelling of. */
export function nearest(name: string, candidates: Iterable<string>): string | undefined {
  let best: string | undefined;
  let least = Math.max(2, name.length * 0.4) + 1;
  for (const candidate of candidates) {
    const apart = distance(fold(name), fold(candidate));
    if (candidate !== name && apart < least && apart < name.length) [best, least] = [candidate, apart];
  }
  return best;
}
