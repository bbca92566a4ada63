import type { Core } from '../../engine/core.ts';
import type { Dispatcher } from './dispatcher.ts';
import type { Condition } from './incident.ts';
import type { Outage } from './outage.ts';

interface Suspect {
  readonly failed: Condition;
  /** Whether the database answered after the policy's last attempt. */
  answered: boolean;
}

/**
 * Tells an outage from a policy that cannot reach its own records, as when one shard is down. A worker that is backing
 * off may not know yet that the database is back, so only an attempt that fails between two answers counts against it.
 */
export class Unreachable {
  readonly #core: Core;
  readonly #outage: Outage;
  readonly #dispatcher: Dispatcher;
  readonly #suspects = new Map<string, Suspect>();

  constructor(core: Core, outage: Outage, dispatcher: Dispatcher) {
    this.#core = core;
    this.#outage = outage;
    this.#dispatcher = dispatcher;
  }

  async suspect(policy: string, failed: Condition): Promise<void> {
    const suspect = { failed, answered: false };
    this.#suspects.set(policy, suspect);
    suspect.answered = await this.#answers();
    if (suspect.answered) return;
    this.#outage.suspect(failed);
    await this.#dispatcher.report([]);
  }

  async retried(policy: string): Promise<void> {
    const suspect = this.#suspects.get(policy);
    if (!suspect) return;
    const before = suspect.answered;
    suspect.answered = await this.#answers();
    if (!before || !suspect.answered || this.#suspects.get(policy) !== suspect) return;
    this.forget(policy);
    await this.#dispatcher.report([[policy, { failed: suspect.failed }]]);
  }

  forget(policy: string): void {
    this.#suspects.delete(policy);
  }

  async #answers(): Promise<boolean> {
    return (await this.#core.store.now().catch(() => undefined)) !== undefined;
  }
}
