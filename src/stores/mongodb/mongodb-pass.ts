import type { Document } from 'mongodb';
import pLimit from 'p-limit';
import type { Pass, StepResult } from '../../engine/sweeper.ts';
import { allOf, filterWith, projectionOf } from './mongodb-filter.ts';
import { type Slice, Slicer } from './mongodb-slicer.ts';
import type { Target } from './mongodb-target.ts';

const SAMPLE = 20;

/** Deletes those of a slice's records that match `filter`. */
async function remove(target: Target, slice: Slice, filter: Document): Promise<Omit<StepResult, 'more'>> {
  const { policy } = target;
  // Keys that were read from the index alone include those of records that the rest of `where` spares.
  const exact = slice.byId || (await target.layout()).index?.conditions.length === policy.where.length;
  const known =
    (exact && slice.records) || (await target.find(filter, { projection: projectionOf(policy, false), limit: SAMPLE }));
  let removed = 0;
  if (slice.byId) {
    const ids = known.map((record) => record._id);
    removed = await target.deleteIds(ids, filter);
  } else if (known.length > 0) {
    removed = await target.delete(filter);
  }
  const deadlines = known.flatMap((record) => target.deadlineOf(record) ?? []).slice(0, removed);
  return { removed, deadlines, skipped: Math.max(slice.size - removed, 0) };
}

/** Steps take their slices in turn, and then delete them at the same time. */
export function rangePass(target: Target, from: number | undefined): Pass {
  const { policy } = target;
  const inTurn = pLimit(1);
  let walk: { slicer: Slicer; cutoff: number } | undefined;
  return {
    async step({ cutoff, limit }) {
      const { slice, more, lowered } = await inTurn(async () => {
        walk ??= { slicer: new Slicer(target, await target.bounds({ cutoff, from })), cutoff };
        return { slice: await walk.slicer.next(limit), more: walk.slicer.more, lowered: cutoff < walk.cutoff };
      });
      const expired = await target.bounds({ cutoff });
      if (!slice?.size || !expired) return { removed: 0, more, deadlines: [] };
      // Slices are cut by the first step's cutoff, and the clock may have been set back since.
      const filter = allOf([filterWith(policy, slice.test), ...(lowered ? [{ [policy.field]: expired }] : [])]);
      return { ...(await remove(target, slice, filter)), more };
    },
  };
}
