import { ShelflifeError } from '../policy/error.ts';
import { LEAVE, type RecordCollection } from './record-collection.ts';
import type { Stamper } from './record-lifetime.ts';

/** Slides a live record's deadline forwards, and says whether there is such a record. */
export async function touchRecord(
  collection: RecordCollection,
  id: string,
  stamp: Stamper,
  now: number,
): Promise<boolean> {
  const { policy, table, covering } = collection;
  const time = stamp(policy, now);
  if (time === undefined) {
    throw new ShelflifeError('USAGE', `The policy "${policy.name}" has no \`ttl\` for touch() to give.`, {
      hint: "Add one to the policy, or pass a duration: touch(id, '30m').",
    });
  }

  if (table.extend && policy.format !== 'iso') {
    const lastExpired = now - Math.min(...covering.map(({ keep }) => keep));
    const above =
      policy.format === 'date' ? new Date(lastExpired) : lastExpired / (policy.format === 'seconds' ? 1000 : 1);
    if (await table.extend([{ id, above, time }])) return true;
  }

  const before = await collection.change(id, (live) => {
    const next = live && { ...live, time };
    return next && collection.deadlineOf(next) > collection.deadlineOf(live) ? next : LEAVE;
  });
  return before !== undefined;
}
