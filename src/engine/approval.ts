import { isDeepStrictEqual } from 'node:util';
import { describePolicy } from '../policy/describe.ts';
import { formatDuration } from '../policy/duration.ts';
import { fingerprintOf, formOf, keepsAsLong, type PolicyForm, shortensArchive } from '../policy/form.ts';
import type { Policy } from '../policy/policy.ts';
import { isLive } from './lease.ts';
import type { PolicyEntry } from './ledger.ts';
import type { Doubt, HistoryEntry, Hold } from './report.ts';
import type { Runtime } from './runtime.ts';
import type { MissingIndex } from './sweeper.ts';
import { counted } from './wording.ts';

export const HARMLESS_RECORDS = 100;
export const HARMLESS_INDEX = 100_000;
const REMEMBERED_FORMS = 20;

export interface Review {
  /** `harmless`: new or edited, and approved by itself as soon as it runs. */
  readonly verdict: 'approved' | 'harmless' | 'held';
  /** The form that was last approved. */
  readonly previous: PolicyForm | undefined;
  readonly index: MissingIndex | undefined;
  readonly hold?: Hold;
}

/** `true` approves every held policy. A fingerprint approves one form of one policy, and no later edit. */
export type Approve = boolean | readonly string[];

export function covers(approve: Approve | undefined, policy: Policy): boolean {
  return approve === true || (Array.isArray(approve) && approve.includes(fingerprintOf(policy)));
}

export function isApproved(entry: PolicyEntry, policy: Policy): boolean {
  return entry.approved?.fingerprint === fingerprintOf(policy);
}

const HOW = 'To approve it, run `shelflife sweep --yes` or `shelflife apply`';

/**
 * The brake. Besides judging new and edited policies, it keeps old code from undoing a newer approval: a form is
 * superseded if it was approved once before, or if this process has seen another form approved while it ran.
 */
export class Approvals {
  readonly #core: Runtime;
  /** By this process's fingerprints: which form was approved when it first looked, or since it was its own. */
  readonly #seen = new Map<string, string | undefined>();
  /** Forms that came from `update`. Going back to an earlier form on purpose is an edit like any other. */
  readonly #edits = new Set<string>();

  constructor(core: Runtime) {
    this.#core = core;
  }

  noteEdit(policy: Policy): void {
    this.#seen.delete(fingerprintOf(policy));
    this.#edits.add(fingerprintOf(policy));
  }

  async review(policy: Policy): Promise<Review> {
    const [entry, index] = await this.#read(policy);
    return this.#judge(policy, entry, index);
  }

  /**
   * Approves the policy if that is harmless or `granted`, and gives the hold if not. Counting for a hold can take long,
   * so `holding` is called first.
   */
  async admit(policy: Policy, granted = false, holding?: () => void): Promise<Hold | undefined> {
    for (;;) {
      const [entry, index] = await this.#read(policy);
      const hold = granted ? undefined : (await this.#judge(policy, entry, index, holding)).hold;
      if (hold?.doubt) await this.#remember(policy, hold.doubt);
      if (hold || (await this.#record(policy, entry, granted))) return hold;
    }
  }

  /** Whether a live worker runs the approved form, and that is not this one. */
  async hasRival(policy: Policy): Promise<boolean> {
    const [{ policies, workers }, now] = await Promise.all([this.#core.ledger.snapshot(), this.#core.realClock.now()]);
    const approved = policies.get(policy.name)?.approved?.fingerprint;
    if (approved === undefined || approved === fingerprintOf(policy)) return false;
    return [...workers.values()].some((worker) => isLive(worker, now) && worker.runs.includes(approved));
  }

  #read(policy: Policy): Promise<[PolicyEntry, MissingIndex | undefined]> {
    return Promise.all([this.#core.ledger.policy(policy.name), this.#core.sweeper(policy).check()]);
  }

  async #judge(
    policy: Policy,
    entry: PolicyEntry,
    index: MissingIndex | undefined,
    holding?: () => void,
  ): Promise<Review> {
    const fingerprint = fingerprintOf(policy);
    const previous = entry.approved?.form;
    const approved = isApproved(entry, policy);
    if (approved || !this.#seen.has(fingerprint)) this.#seen.set(fingerprint, entry.approved?.fingerprint);
    if (approved) return { verdict: 'approved', previous, index };

    const longer = previous !== undefined && keepsAsLong(formOf(policy), previous);
    const overtaken = previous !== undefined && this.#seen.get(fingerprint) !== entry.approved?.fingerprint;
    const former = entry.superseded?.includes(fingerprint) === true && !this.#edits.has(fingerprint);
    const superseded = overtaken || (former && (!longer || (await this.hasRival(policy))));
    const bigIndex = index !== undefined && index.records >= HARMLESS_INDEX;
    const prunes = previous !== undefined && shortensArchive(formOf(policy), previous);
    const doubt = await this.#doubt(policy, entry);
    if (!superseded && !prunes && !doubt && (longer || (!bigIndex && (await this.#isSmall(policy))))) {
      return { verdict: 'harmless', previous, index };
    }
    holding?.();
    const hold = await this.#explain(policy, { superseded, prunes, doubt }, bigIndex ? index : undefined);
    return { verdict: 'held', previous, index, hold };
  }

  /** Also for an edit that only adds a hold: if that misses its records, they would go on being deleted. */
  async #doubt(policy: Policy, { approved, doubted }: PolicyEntry): Promise<Doubt | undefined> {
    if (policy.kind !== 'field' || policy.where.length === 0) return undefined;
    if (doubted?.fingerprint === fingerprintOf(policy)) return doubted.doubt;
    const { target, where } = formOf(policy);
    const isAccepted = approved?.form.target === target && isDeepStrictEqual(approved.form.where, where);
    return isAccepted ? undefined : this.#core.doubtWhere(policy);
  }

  async #remember(policy: Policy, doubt: Doubt): Promise<void> {
    const doubted = { fingerprint: fingerprintOf(policy), doubt };
    await this.#core.ledger.updatePolicy(policy.name, (entry) => ({ ...entry, doubted }));
  }

  async #isSmall(policy: Policy): Promise<boolean> {
    const { count, children } = await this.#core.wouldRemove(policy, HARMLESS_RECORDS + 1);
    return count + children <= HARMLESS_RECORDS;
  }

  async #explain(
    policy: Policy,
    { superseded, prunes, doubt }: { superseded: boolean; prunes: boolean; doubt: Doubt | undefined },
    index: MissingIndex | undefined,
  ): Promise<Hold> {
    const [{ count, children }, size] = await Promise.all([
      this.#core.wouldRemove(policy, Number.POSITIVE_INFINITY),
      this.#core.sweeper(policy).size(),
    ]);
    const share = size ? Math.min(count / size, 1) : undefined;
    const effects = [
      `would remove ${counted(count)}${share === undefined ? '' : ` (${Math.round(share * 100)}%)`} at once`,
      ...(children > 0 ? [`${counted(children, 'child', 'children')} with them`] : []),
      ...(index ? [`needs the index ${index.description}, over ${counted(index.records)}`] : []),
      ...(prunes ? [`would delete archive files older than ${formatDuration(policy.archive?.keep ?? 0)}`] : []),
    ].join(', and ');
    const fingerprint = fingerprintOf(policy);
    const how = `${HOW}; in code, pass approve: ['${fingerprint}'].`;
    const message = superseded
      ? `Another form of this policy has been approved since this one, which ${effects}.`
      : `This new or edited policy ${effects}.`;
    const hint = superseded ? `Deploy the newer config here, unless you mean to go back. ${how}` : how;
    const hold = { fingerprint, count, children, share, superseded, message, hint };
    return doubt ? { ...hold, doubt, message: `${message} ${doubt.message}`, hint: `${doubt.hint} ${hint}` } : hold;
  }

  /** False if another process approved another form after `judged` was read, so that the verdict is stale. */
  async #record(policy: Policy, judged: PolicyEntry, granted: boolean): Promise<boolean> {
    const fingerprint = fingerprintOf(policy);
    if (!isApproved(judged, policy)) {
      const at = await this.#core.clock.now();
      let written = false;
      const entry = await this.#core.ledger.updatePolicy(policy.name, (current) => {
        const before = current.approved?.fingerprint;
        written = before === judged.approved?.fingerprint;
        if (!written) return current;
        const superseded = [...(before ? [before] : []), ...(current.superseded ?? [])]
          .filter((one) => one !== fingerprint)
          .slice(0, REMEMBERED_FORMS);
        const approved = { fingerprint, form: formOf(policy), at };
        return { ...current, approved, superseded, doubted: undefined, owner: undefined };
      });
      if (!isApproved(entry, policy)) return false;
      const detail = `${describePolicy(policy)} (${fingerprint}, ${granted ? 'on request' : 'harmless'})`;
      if (written) this.#note({ at, policy: policy.name, what: 'approved', detail });
    }
    this.#seen.set(fingerprint, fingerprint);
    this.#edits.delete(fingerprint);
    return true;
  }

  /** In the background: all policies share the history, and hundreds of new ones would queue for it. */
  #note(entry: HistoryEntry): void {
    const core = this.#core;
    core.track(
      core.history.add(entry).catch((error: unknown) => core.closing.aborted || core.fail(entry.policy, error)),
    );
  }
}
