import type { Condition, Kind, Observations } from './incident.ts';

interface Latest {
  condition: Condition | null;
  /** Set while it has not been passed on. */
  timer: NodeJS.Timeout | undefined;
}

/** Passes on a worker's observations when they change, and then only if they stay so for `settle` milliseconds. */
export class Steady {
  readonly #latest = new Map<string, Latest>();
  readonly #settle: number;
  readonly #pass: (policy: string, seen: Observations) => unknown;

  constructor(settle: number, pass: (policy: string, seen: Observations) => unknown) {
    this.#settle = settle;
    this.#pass = pass;
  }

  see(policy: string, seen: Observations): void {
    for (const [kind, condition] of Object.entries(seen)) {
      const known = this.#latest.get(`${kind}:${policy}`);
      if (known && !known.condition === !condition) {
        // A failure with a new cause is passed on again, since the cause before it may have been an outage.
        const isNewCause = kind === 'failed' && known.condition?.message !== condition?.message;
        known.condition = condition;
        if (known.timer || !isNewCause) continue;
      }
      clearTimeout(known?.timer);
      const passOn = (): void => {
        latest.timer = undefined;
        this.#pass(policy, { [kind]: latest.condition });
      };
      const willLast = condition && (kind === 'held' || kind === 'stuck');
      const latest: Latest = { condition, timer: setTimeout(passOn, willLast ? 0 : this.#settle).unref() };
      this.#latest.set(`${kind}:${policy}`, latest);
    }
  }

  forget(policy: string, kinds: readonly Kind[]): void {
    for (const kind of kinds) {
      clearTimeout(this.#latest.get(`${kind}:${policy}`)?.timer);
      this.#latest.delete(`${kind}:${policy}`);
    }
  }

  stop(): void {
    for (const { timer } of this.#latest.values()) clearTimeout(timer);
  }
}
