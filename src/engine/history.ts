import pLimit from 'p-limit';
import { DAY } from '../policy/duration.ts';
import type { Ledger } from './ledger.ts';
import type { HistoryEntry } from './report.ts';

const KEY = 'history';
/** The history's own policy: `since: at`, `keep: 30d`, and no more than fit in one small entry. */
const KEEP = 30 * DAY;
const MOST_ENTRIES = 200;

const unexpired = (entries: readonly HistoryEntry[] | undefined, now: number): HistoryEntry[] =>
  (entries ?? []).filter(({ at }) => at + KEEP > now).slice(0, MOST_ENTRIES);

/** Who approved, paused and resumed what, newest first. */
export class History {
  readonly #ledger: Ledger;
  readonly #inTurn = pLimit(1);
  #queued: HistoryEntry[] = [];

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
  }

  /** Entries that are added together share one write. */
  add(entry: HistoryEntry): Promise<void> {
    this.#queued.unshift({ ...entry, detail: entry.detail.slice(0, 500) });
    return this.#inTurn(async () => {
      const added = this.#queued.splice(0);
      if (added.length > 0) await this.#write(added, entry.at);
    });
  }

  async read(now: number): Promise<HistoryEntry[]> {
    return unexpired(await this.#ledger.get<HistoryEntry[]>(KEY), now);
  }

  expire(now: number): Promise<void> {
    return this.#inTurn(() => this.#write([], now));
  }

  async #write(added: readonly HistoryEntry[], now: number): Promise<void> {
    await this.#ledger.update<HistoryEntry[]>(KEY, (entries = []) => {
      const kept = unexpired([...added, ...entries], now);
      return kept.length > 0 ? kept : undefined;
    });
  }
}
