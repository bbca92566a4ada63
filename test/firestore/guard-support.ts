import { onTestFinished } from 'vitest';
import { shelflife } from '../../src/index.ts';
import { manualClock } from '../../src/testing/index.ts';
import { NOW, open } from './support.ts';

/** A shelf on a manual clock that stands at NOW, with `db` and its collection `codes` guarded. */
export async function guarded(records = {}, policies = { codes: { expireAt: 'at' } }) {
  const fixture = await open();
  await fixture.put('codes', records);
  const clock = manualClock(new Date(NOW));
  const shelf = shelflife({ store: fixture.store, policies, clock });
  onTestFinished(() => shelf.close());
  return {
    ...fixture,
    shelf,
    clock,
    db: shelf.guard(fixture.client),
    codes: shelf.guard(fixture.client.collection('codes')),
  };
}

export const idsOf = ({ docs }) => docs.map(({ id }) => id);
