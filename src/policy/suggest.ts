import { distance } from 'fastest-levenshtein';

const fold = (name: string): string =>
  name
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[\s_-]/g, '');

/**
 * The candidate that `name` is probably a misspelling of. The bound is tight, since someone who takes `createdAt`
 * for `deletedAt` deletes live data.
 */
export function nearest(name: string, candidates: Iterable<string>): string | undefined {
  const typed = fold(name);
  let best: { candidate: string; apart: number } | undefined;
  for (const candidate of candidates) {
    const apart = distance(typed, fold(candidate));
    const most = typed.length > 4 && fold(candidate).startsWith(typed.slice(0, 5)) ? 5 : Math.min(2, typed.length / 2);
    if (candidate !== name && apart <= most && !(best && best.apart <= apart)) best = { candidate, apart };
  }
  return best?.candidate;
}
