import type { Core } from '../../../engine/core.ts';
import { MINUTE, SECOND } from '../../../policy/duration.ts';
import { ShelflifeError } from '../../../policy/error.ts';
import { pushIdPrefix, readTime } from '../../../policy/time-format.ts';

let made = 0;

const skewOf = (key: string, now: number): number => Math.abs(Number(readTime(key, { format: 'pushId' })) - now);

/**
 * The SDK makes a push id from the host's clock until it has connected, and afterwards does not notice that clock
 * being set. Where the id is the record's time, it must come from the database's. `push` cannot wait for that, so
 * if it is not known yet, `checked` fails on an id that turns out wrong.
 */
export function pushKey(core: Core, own: string): { key: string; checked?: Promise<void> } {
  const now = core.clock.now();
  if (typeof now === 'number') {
    // The counter keeps ids of one millisecond in order.
    return {
      key:
        skewOf(own, now) < SECOND && !core.clock.manual
          ? own
          : pushIdPrefix(now) + pushIdPrefix(made++).slice(4) + own.slice(8, 16),
    };
  }
  const checked = now.then((time) => {
    if (skewOf(own, time) < MINUTE) return;
    throw new ShelflifeError(
      'USAGE',
      "This host's clock is wrong, so the new push id would expire at the wrong time.",
      {
        hint: 'Call `await shelf.now()` before the first push().',
      },
    );
  });
  checked.catch(() => undefined);
  return { key: own, checked };
}
