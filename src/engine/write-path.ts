import { MINUTE } from '../policy/duration.ts';
import { ShelflifeError } from '../policy/error.ts';
import type { FieldPolicy } from '../policy/policy.ts';
import { isApproved } from './approval.ts';
import type { PolicyEntry } from './ledger.ts';
import { agreedDelay } from './pending-edit.ts';
import { barTo } from './permit.ts';
import type { Hold } from './report.ts';
import type { Runtime } from './runtime.ts';
import type { Pass } from './sweeper.ts';

const CLEANED_PER_WRITE = 10;

/** The deleting that the application's own writes bring about, for one policy. No worker need run. */
export class WritePath {
  readonly #core: Runtime;
  readonly #policy: FieldPolicy;
  #held: { hold: Promise<Hold | undefined>; until: number } | undefined;
  #feeds: { value: boolean | Promise<boolean>; until: number } | undefined;
  #cleaning: Promise<void> | undefined;
  #owed = 0;
  /** Kept from write to write, so that records which stay cannot hide those behind them. */
  #walk: { pass: Pass; cutoff: number; outbox: boolean } | undefined;

  constructor(core: Runtime, policy: FieldPolicy) {
    this.#core = core;
    this.#policy = policy;
  }

  async evict(ids: readonly unknown[], remove?: (cutoff: number) => Promise<number>): Promise<number> {
    if (ids.length === 0) return 0;
    const [core, policy] = [this.#core, this.#policy];
    const [entry, cutoff] = await Promise.all([core.ledger.policy(policy.name), core.clock.cutoff()]);
    const removeAt = async (time: number, outbox: boolean): Promise<number> => {
      const removed = await (remove && !outbox ? remove(time) : (await core.remover(policy, outbox)).evict(ids, time));
      await core.announce(policy, { removed, more: false, deadlines: [] });
      return removed;
    };
    // What the approved form has expired too needs no approval. So a deploy does not stop the processes that are left.
    const delay = agreedDelay(entry.approved?.form, policy);
    const agreed = Number.isFinite(delay) ? await removeAt(cutoff - delay, core.feeds(policy, entry)) : 0;
    if (delay === 0 || agreed === ids.length) return agreed;
    return agreed + (await removeAt(cutoff, core.feeds(policy, await this.requireApproval())));
  }

  /** Gives the policy's entry, once that approves it. */
  async requireApproval(): Promise<PolicyEntry> {
    const { entry, hold } = await this.#admit();
    if (!hold) return entry;
    const message = `The policy "${this.#policy.name}" is held, and this write meets a record that it has expired.`;
    throw new ShelflifeError('HELD', `${message} ${hold.message}`, { hint: hold.hint });
  }

  feedsOutbox(): boolean | Promise<boolean> {
    const [core, policy] = [this.#core, this.#policy];
    if (core.feeds(policy, {})) return true;
    if (this.#feeds && performance.now() < this.#feeds.until) return this.#feeds.value;
    const known: { value: boolean | Promise<boolean>; until: number } = {
      until: performance.now() + (core.store.tuning.billed ? 10_000 : 1000),
      value: core.ledger.policy(policy.name).then(
        (entry) => (known.value = core.feeds(policy, entry)),
        (error: unknown) => {
          known.until = 0;
          throw error;
        },
      ),
    };
    this.#feeds = known;
    return known.value;
  }

  /** Writes that come together share one step, and each adds to its size. */
  clean(): Promise<void> {
    this.#owed = Math.min(this.#owed + CLEANED_PER_WRITE, this.#core.store.tuning.firstStep);
    this.#cleaning ??= this.#cleanStep()
      .catch((error: unknown) => {
        this.#walk = undefined;
        this.#core.fail(this.#policy.name, error);
      })
      .finally(() => {
        this.#cleaning = undefined;
      });
    return this.#cleaning;
  }

  async #cleanStep(): Promise<void> {
    const [core, policy] = [this.#core, this.#policy];
    const { entry, hold } = await this.#admit();
    if (hold) throw new ShelflifeError('HELD', `cleanOnWrite is held. ${hold.message}`, { hint: hold.hint });
    const now = await core.clock.cutoff(core.store.tuning.billed ? core.clock.life : 0);
    if (barTo(policy, entry, now)) return;
    await core.prepare(policy);

    const outbox = core.feeds(policy, entry);
    if (this.#walk?.outbox !== outbox)
      this.#walk = { pass: (await core.remover(policy, outbox)).pass(), cutoff: now, outbox };
    const walk = this.#walk;
    walk.cutoff = Math.min(walk.cutoff, now);
    const limit = Math.max(1, this.#owed);
    this.#owed = 0;
    const step = await walk.pass.step({ cutoff: walk.cutoff, limit });
    if (!step.more) this.#walk = undefined;
    await core.announce(policy, step);
  }

  async #admit(): Promise<{ entry: PolicyEntry; hold?: Hold }> {
    const [core, policy] = [this.#core, this.#policy];
    const entry = await core.ledger.policy(policy.name);
    if (isApproved(entry, policy)) return { entry };
    // Judging a held policy means counting all that it would remove, which is too much for every write.
    if (!this.#held || performance.now() > this.#held.until) {
      this.#held = { hold: core.approvals.admit(policy), until: performance.now() + MINUTE };
    }
    let hold: Hold | undefined;
    try {
      hold = await this.#held.hold;
    } finally {
      if (!hold) this.#held = undefined;
    }
    return hold ? { entry, hold } : this.#admit();
  }
}
