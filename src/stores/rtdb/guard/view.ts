import type { DataSnapshot } from 'firebase-admin/database';
import { ShelflifeError } from '../../../policy/error.ts';
import { fieldPath, isWildcard, OWN, segmentsOf } from '../rtdb-keys.ts';
import { childrenOf } from '../rtdb-values.ts';
import { NEVER } from '../rtdb-window.ts';
import { type Cover, deadlineIn, narrowed, type Path } from './coverage.ts';

/** What is hidden in a snapshot: nothing, all of it, or parts of some children. */
export type Mask = undefined | 'all' | ReadonlyMap<string, Mask>;

export interface View {
  readonly mask: Mask;
  /** When more of it will be hidden. */
  readonly until: number;
}

export interface Limit {
  readonly from: 'limitToFirst' | 'limitToLast';
  readonly count: number;
}

export const HIDDEN: View = { mask: 'all', until: NEVER };
/** A page is filled from at most this many children beyond its own. */
const MOST_EXTRA = 100_000;

export const maskAt = (mask: Mask, path: string): Mask =>
  segmentsOf(path).reduce<Mask>((above, key) => (above instanceof Map ? above.get(key) : above), mask);

function deadlineAt({ policy }: Cover, record: DataSnapshot): number {
  if (policy.where.length > 0) return deadlineIn(policy, record.key as string, record.val());
  // The one field is enough, and `val()` copies all that is below it.
  const time: unknown = policy.format === 'pushId' ? true : record.child(fieldPath(policy.field)).val();
  return deadlineIn(policy, record.key as string, { [policy.field]: time });
}

/** Finds the expired records in a snapshot at `path`. A node that holds nothing else is hidden with them. */
export function viewOf(snapshot: DataSnapshot, path: Path, covers: readonly Cover[], now: number): View {
  if (!snapshot.exists()) return { mask: undefined, until: NEVER };
  // shelflife's own node holds copies of expired records.
  if (path[0] === OWN) return HIDDEN;
  let until = Math.min(
    ...covers.filter(({ depth }) => depth === path.length).map((cover) => deadlineAt(cover, snapshot)),
  );
  if (until <= now) return HIDDEN;

  const deeper = covers.filter(({ depth }) => depth > path.length);
  const named = deeper.map(({ pattern }) => pattern[path.length] ?? '$any');
  if (path.length === 0) named.push(OWN);
  if (named.length === 0) return { mask: undefined, until };
  const children = named.some(isWildcard)
    ? childrenOf(snapshot)
    : [...new Set(named)].map((key) => snapshot.child(key));
  const masks = new Map<string, Mask>();
  for (const child of children) {
    const below = [...path, child.key as string];
    const view = viewOf(child, below, narrowed(deeper, below), now);
    if (view.mask) masks.set(child.key as string, view.mask);
    until = Math.min(until, view.until);
  }
  if (masks.size === 0) return { mask: undefined, until };
  const isEmpty = masks.size === snapshot.numChildren() && [...masks.values()].every((mask) => mask === 'all');
  return isEmpty ? HIDDEN : { mask: masks, until };
}

/**
 * Cuts the answer to a query for `asked` children down to the caller's limit. Gives instead how many to ask for, if
 * expired records have left the page short.
 */
export function pageOf(snapshot: DataSnapshot, view: View, { from, count }: Limit, asked: number): View | number {
  const keys = childrenOf(snapshot).map(({ key }) => key as string);
  const visible = keys.filter((key) => maskAt(view.mask, key) !== 'all');
  if (visible.length < count && keys.length === asked) {
    if (asked - count < MOST_EXTRA)
      return Math.min(asked + Math.max(asked, 2 * (count - visible.length)), count + MOST_EXTRA);
    throw new ShelflifeError(
      'TOO_BIG',
      `Over ${MOST_EXTRA.toLocaleString('en')} expired records stand before this query's page.`,
      {
        hint: 'Run a sweep, or start the query after them.',
      },
    );
  }
  if (visible.length <= count) return view;
  const masks = new Map(view.mask as Map<string, Mask> | undefined);
  for (const key of from === 'limitToFirst' ? visible.slice(count) : visible.slice(0, -count)) masks.set(key, 'all');
  return { mask: masks, until: view.until };
}
