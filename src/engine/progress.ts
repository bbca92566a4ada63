import type { Policy } from '../policy/policy.ts';
import type { Runtime } from './runtime.ts';

const QUIET_START = 1000;
const EVERY = 200;
const MOST_COUNTED = 10_000_000;

/** Gives the function to call after each step of a pass with the total so far. Short passes report nothing. */
export function progressOf(core: Runtime, policy: Policy): (removed: number, cutoff: number) => void {
  const started = performance.now();
  let due = started + QUIET_START;
  let total: number | undefined;
  // The count is only for show, and not worth paying for.
  let counted = core.store.tuning.billed;

  return (removed, cutoff) => {
    const now = performance.now();
    if (now < due || removed === 0 || !core.events.isHeard('progress')) return;
    due = now + EVERY;
    if (!counted) {
      counted = true;
      const count = core.sweeper(policy).count(cutoff, MOST_COUNTED);
      count.then((left) => (total = left < MOST_COUNTED ? removed + left : undefined)).catch(() => undefined);
    }
    const left = total === undefined ? undefined : Math.max(0, total - removed);
    core.events.emit('progress', { policy: policy.name, removed, left, perSecond: (removed * 1000) / (now - started) });
  };
}
