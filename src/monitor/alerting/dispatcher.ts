import { randomUUID } from 'node:crypto';
import pMap from 'p-map';
import pRetry from 'p-retry';
import type { Core } from '../../engine/core.ts';
import { MINUTE } from '../../policy/duration.ts';
import { ShelflifeError } from '../../policy/error.ts';
import type { Channel } from './channels.ts';
import { type Book, type Incidents, type Observations, record, type Sender } from './incident.ts';
import { toNotice } from './notice.ts';
import type { Outage } from './outage.ts';
import { isOutvoted } from './rolling-deploy.ts';

const LONGEST_WAIT = 5 * MINUTE;
const AT_ONCE = 8;

/**
 * Turns observations into incidents and notices, in rounds, and keeps at it until all are recorded and sent.
 * Failures that cannot be recorded, because the database itself is away, become one incident that the host keeps.
 */
export class Dispatcher {
  readonly #core: Core;
  readonly #channels: ReadonlyMap<string, Channel>;
  readonly #firstWait: number;
  readonly #outage: Outage;
  readonly #id = randomUUID();
  /** What is not yet recorded. A policy also stays here, with nothing seen, while it is owed a notice. */
  readonly #queue = new Map<string, Observations>();
  #rounds: Promise<void> = Promise.resolve();
  #retries = 0;
  #timer: NodeJS.Timeout | undefined;
  #stopped = false;

  constructor(core: Core, channels: ReadonlyMap<string, Channel>, outage: Outage, firstWait: number) {
    this.#core = core;
    this.#channels = channels;
    this.#outage = outage;
    this.#firstWait = firstWait;
  }

  /** Resolves after the round that takes these in. Never rejects. */
  report(observations: Iterable<readonly [policy: string, seen: Observations]>): Promise<void> {
    for (const [policy, seen] of observations) this.#queue.set(policy, { ...this.#queue.get(policy), ...seen });
    if (!this.#stopped) this.#rounds = this.#rounds.then(() => this.#round());
    return this.#rounds;
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    clearTimeout(this.#timer);
    await this.#rounds;
  }

  async #round(): Promise<void> {
    clearTimeout(this.#timer);
    const batch = [...this.#queue];
    this.#queue.clear();
    const putBack = (policy: string, seen: Observations): void =>
      void this.#queue.set(policy, { ...seen, ...this.#queue.get(policy) });

    let isAway = false;
    const recordOne = async ([policy, seen]: [string, Observations]): Promise<void> => {
      try {
        if (!isAway) {
          const rest = await this.#record(policy, seen);
          return rest && putBack(policy, rest);
        }
      } catch {
        isAway = true;
      }
      // The outage speaks for this failure: recording it once the database is back would alert a second time.
      const { failed, ...others } = seen;
      if (failed) this.#outage.suspect(failed);
      putBack(policy, failed ? others : seen);
    };
    await pMap(batch, recordOne, { concurrency: AT_ONCE });

    const contact = batch.length > 0 ? !isAway : undefined;
    const isTold = await this.#outage.update(contact, this.#sender(undefined)).catch(() => false);
    if (this.#stopped || (isTold && this.#queue.size === 0)) {
      this.#retries = 0;
    } else {
      const wait = Math.min(this.#firstWait * 2 ** this.#retries++, LONGEST_WAIT);
      this.#timer = setTimeout(() => this.report([]), wait).unref();
    }
  }

  /** Gives what must be looked at again, if anything. */
  async #record(policy: string, seen: Observations): Promise<Observations | undefined> {
    const { ledger, clock } = this.#core;
    const book: Book = { ledger, key: `alert:${policy}`, now: () => clock.now() };
    const incidents = await ledger.get<Incidents>(book.key);
    if (!incidents && !Object.values(seen).some(Boolean)) return undefined;

    const { held, ...others } = seen;
    const open = incidents?.held?.over === undefined ? incidents?.held : undefined;
    const mustWait = held !== undefined && (await isOutvoted(this.#core, policy, held, open));
    const isSent = await record(book, mustWait ? others : seen, this.#sender(policy));
    return mustWait ? { held } : isSent ? undefined : {};
  }

  #sender(policy: string | undefined): Sender {
    const { store, events } = this.#core;
    const send: Sender['send'] = async (kind, incident) => {
      const notice = toNotice(store.label, policy, kind, incident);
      const failures = incident.owed.map(async (name) => {
        try {
          await pRetry(async () => this.#channels.get(name)?.(notice), {
            retries: 2,
            minTimeout: this.#firstWait / 20,
          });
          return [];
        } catch (cause) {
          const message = `An alert could not be sent by ${name}: ${(cause as Error).message}.`;
          const hint = `Check alerts.${name} in the config. The alert is kept, and sent when that works.`;
          const error = new ShelflifeError('DELIVERY', message, { hint, cause });
          events.emit('failure', { policy: undefined, error, retrying: false });
          return [name];
        }
      });
      return (await Promise.all(failures)).flat();
    };
    return { id: this.#id, channels: [...this.#channels.keys()], send };
  }
}
