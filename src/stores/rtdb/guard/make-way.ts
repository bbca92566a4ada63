import { setTimeout } from 'node:timers/promises';
import type { Core } from '../../../engine/core.ts';
import { ShelflifeError } from '../../../policy/error.ts';
import { type Cover, deadlineIn, type Path } from './coverage.ts';
import { recordsIn } from './stamping.ts';

const MOST_TRIES = 10;

/** The paths of the policy's expired records in a value. */
export function expiredIn(cover: Cover, path: Path, value: unknown, now: number): string[] {
  return [...recordsIn(cover, path, value)]
    .filter(([place, record]) => deadlineIn(cover.policy, place.at(-1) as string, record) <= now)
    .map(([place]) => place.join('/'));
}

/**
 * Removes the expired records that `find` gives, until it gives none. That can take a few tries: hiding runs a little
 * ahead of deleting, and the application's cache hears of a removal a little after it.
 */
export async function makeWay(core: Core, find: () => Promise<readonly (readonly [Cover, string[]])[]>): Promise<void> {
  for (let tries = 0; tries < MOST_TRIES; tries++) {
    const found = (await find()).filter(([, paths]) => paths.length > 0);
    if (found.length === 0) return;
    if (tries > 0) await setTimeout(2 ** tries);
    for (const [{ policy }, paths] of found) await core.evict(policy, paths);
  }
  throw new ShelflifeError('BUSY', 'An expired record is in the way of this write, and is still being removed.', {
    hint: 'Try again.',
    transient: true,
  });
}
