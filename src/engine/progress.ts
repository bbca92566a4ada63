import type { Policy } from '../policy/policy.ts';
import type { Runtime } from './runtime.ts';

const QUIET_START = 1000;
const EVERY = 200;
const MOST_COUNTED = 10_000_000;

/** Gives the function to call after each step of a pass with the total so far. Short passes report nothing. */
export function progressOf(core: Runtime, policy: Policy): (removed: number, cutoff: number, done?: boolean) => void {
  const started = performance.now();
  let due = started + QUIET_START;
  let reported = false;
  let total: number | undefined;
  // The count is only for show, and not worth paying for.
  let counted = core.store.tuning.billed;

  return (removed, cutoff, done = false) => {
    const now = performance.now();
    // A pass that has reported also reports its end, or its bar would stay short of it while other policies go on.
    if (done ? !reported : now < due) return;
    if (removed === 0 || !core.events.isHeard('progress')) return;
    [due, reported] = [now + EVERY, true];
    if (done) total = removed;
    if (!counted) {
      counted = true;
      const count = core.sweeper(policy).count(cutoff, MOST_COUNTED);
      count.then((left) => (total = left < MOST_COUNTED ? removed + left : undefined)).catch(() => undefined);
    }
    const left = total === undefined ? undefined : Math.max(0, total - removed);
    core.events.emit('progress', { policy: policy.name, removed, left, perSecond: (removed * 1000) / (now - started) });
  };
}
