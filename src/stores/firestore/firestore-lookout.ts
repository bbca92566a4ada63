// A listener on a policy's first few documents, in the order of its field. From that window the worker learns the
// next deadline, and takes the documents to delete, without a query.
//
// Expired documents that `where` spares stay at the front, and ISO text can sort ahead of earlier times, so a full
// window may hide a deadline. It is then widened, up to a bound. Past that it moves on behind the spared documents,
// or trusts text that is all spelled alike; what it then cannot see is left to a full pass now and then.
import type { DocumentSnapshot } from 'firebase-admin/firestore';
import { HORIZON } from '../../engine/sweeper.ts';
import { DAY, HOUR } from '../../policy/duration.ts';
import { readIso, textUpTo } from '../../policy/iso-text.ts';
import { type Range, rangesOf, type Span } from '../../policy/range.ts';
import type { Finder, Found } from './firestore-finder.ts';
import { withIndexEntries } from './firestore-indexes.ts';
import { listen } from './firestore-listen.ts';

const NARROWEST = 16;
const WIDEST = 1024;
/** Full passes over what the window cannot see are spaced to cost about this much, but come at least daily. */
const REREADS_A_DAY = 2000;

interface Window {
  readonly found: readonly Found[];
  readonly full: boolean;
}

export class Lookout {
  readonly #finder: Finder;
  readonly #wake: () => void;
  #width = NARROWEST;
  #behind: DocumentSnapshot | undefined;
  #trusting = false;
  /** About how many documents a full pass reads that the window does not hold, and when one was last asked for. */
  #unseen = 0;
  #reread: number | undefined;

  #window: Window | undefined;
  #opening: Promise<void> | undefined;
  #stop: (() => void) | undefined;
  #closed = false;
  /** The worker has just heard from the window that something is due, so the next pass is its answer to that. */
  #offered = false;
  /** The window's documents that were deleted or found changed, of which the listener has yet to hear. */
  readonly #spent = new WeakSet<DocumentSnapshot>();

  constructor(finder: Finder, wake: () => void) {
    this.#finder = finder;
    this.#wake = wake;
  }

  /** `'unknown'` if only a query can tell. */
  async earliest({ cutoff, from }: Span): Promise<number | undefined | 'unknown'> {
    this.#offered = false;
    while (!this.#closed) {
      this.#opening ??= this.#open();
      await this.#opening;
      const window = this.#window;
      if (!window) continue;
      if (from === undefined && this.#isRereadDue(cutoff)) return cutoff;
      const first = this.#first(window);
      const answer = Number.isFinite(first) ? first : undefined;
      this.#offered = first <= cutoff;
      if (first <= cutoff || this.#sees(window, Math.min(first - 1, cutoff + HORIZON))) return answer;
      // The listener is about to refill the window, and will wake the worker.
      if (window.found.some(({ snapshot }) => this.#spent.has(snapshot))) return answer;
      if (!this.#lookFurther(window, cutoff)) return 'unknown';
    }
    return 'unknown';
  }

  /** Hands out the documents that are expired at `cutoff`, if the window holds them all and they are few enough. */
  take(cutoff: number, limit: number): Found[] | undefined {
    // Any other pass must query: a listener lags a little behind writes that have been acknowledged.
    const window = this.#offered ? this.#window : undefined;
    this.#offered = false;
    if (!window || !this.#sees(window, cutoff)) return undefined;
    const due = this.#unspent(window).filter((found) => this.#finder.deadline(found) <= cutoff);
    if (due.length > limit) return undefined;
    for (const { snapshot } of due) this.#spent.add(snapshot);
    return due;
  }

  /** Call when a query had to find `due` documents, which the listener would be billed for a second time. */
  outrun(due: number, backlog: boolean): void {
    if (!backlog && (due < this.#width || this.#width >= WIDEST)) return;
    if (!backlog) this.#width *= 4;
    this.rest();
  }

  /** Stops listening until the next `earliest`. */
  rest(): void {
    this.#stop?.();
    this.#stop = this.#opening = this.#window = undefined;
  }

  close(): void {
    this.#closed = true;
    this.rest();
  }

  #open(): Promise<void> {
    const finder = this.#finder;
    const all = finder.within(rangesOf(finder.policy, { cutoff: Number.POSITIVE_INFINITY })[0] as Range);
    const query = (this.#behind ? all.startAfter(this.#behind) : all).limit(this.#width);
    return new Promise((resolve, reject) => {
      const unsubscribe = listen(
        finder.connection,
        query,
        ({ docs }) => {
          const before = this.#window;
          const known = new Map(before?.found.map((found) => [found.snapshot, found]));
          const found = docs.map((snapshot) => known.get(snapshot) ?? finder.judge(snapshot));
          this.#window = { found, full: docs.length === this.#width };
          resolve();
          if (before && this.#first(before) !== this.#first(this.#window)) this.#wake();
        },
        (error) => {
          const wasOpen = this.#window !== undefined;
          reject(withIndexEntries(error, finder.policy));
          this.rest();
          if (wasOpen) this.#wake();
        },
      );
      this.#stop = () => {
        unsubscribe();
        resolve();
      };
    });
  }

  #unspent({ found }: Window): Found[] {
    return found.filter(({ snapshot }) => !this.#spent.has(snapshot));
  }

  #first(window: Window): number {
    return Math.min(...this.#unspent(window).map((found) => this.#finder.deadline(found)));
  }

  /** Whether every document beyond the window has a deadline after `time`. */
  #sees({ found, full }: Window, time: number): boolean {
    const last = found.at(-1);
    if (!full || !last) return true;
    const { format, keep } = this.#finder.policy;
    if (format === 'iso' && (last.value as string) > textUpTo(time - keep).max) return true;
    if (format === 'iso' && !(this.#trusting && this.#isSpelledAlike(found))) return false;
    const deadline = this.#finder.deadline({ ...last, excluded: false });
    return deadline > time && Number.isFinite(deadline);
  }

  #isSpelledAlike(found: readonly Found[]): boolean {
    const readings = found.map(({ value }) => readIso(value as string, this.#finder.policy.textZone));
    return new Set(readings.map((reading) => ('time' in reading ? JSON.stringify(reading.spelling) : ''))).size === 1;
  }

  /** Changes the window so that it sees further, if there is a way. */
  #lookFurther({ found }: Window, cutoff: number): boolean {
    const finder = this.#finder;
    const isIso = finder.policy.format === 'iso';
    if (this.#width < WIDEST) {
      this.#width *= 4;
    } else if (isIso && !this.#trusting) {
      this.#trusting = true;
      this.#unseen += WIDEST;
      return true;
    } else {
      if (isIso && !this.#isSpelledAlike(found)) return false;
      const passed = found.filter((one) => {
        const deadline = finder.deadline({ ...one, excluded: false });
        return deadline <= cutoff || !Number.isFinite(deadline);
      });
      if (passed.length < WIDEST / 2) return false;
      this.#behind = passed.at(-1)?.snapshot;
      this.#unseen += passed.length;
    }
    this.rest();
    return true;
  }

  #isRereadDue(cutoff: number): boolean {
    if (this.#unseen === 0) return false;
    this.#reread ??= cutoff;
    const pause = Math.min(Math.max((this.#unseen / REREADS_A_DAY) * DAY, HOUR), DAY);
    if (cutoff - this.#reread < pause) return false;
    this.#reread = cutoff;
    return true;
  }
}
