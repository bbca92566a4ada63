import { type Scanner, scanning } from '../../engine/scanning.ts';
import { HORIZON, type Pass } from '../../engine/sweeper.ts';
import { DAY } from '../../policy/duration.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import type { Range, Span } from '../../policy/range.ts';
import type { RtdbConnection } from './rtdb-connection.ts';
import { hasCode } from './rtdb-errors.ts';
import type { Bound, RtdbCandidate } from './rtdb-scanner.ts';
import { NEVER, Window, wholeRange } from './rtdb-window.ts';

/** Removes those of the records that are still expired, each on that condition, and gives those that went. */
export type Remove = Scanner<RtdbCandidate>['remove'];
type Scanning = ReturnType<typeof scanning>;

/** A pass that reads records only to leave them is repeated no sooner than this many milliseconds for each. */
const REST_PER_RECORD = 1000;
export const REST_PER_QUERY = 100;
/** How far back a narrow look goes, for writes that were still on their way. */
const OVERLAP = 2000;
const MOST_RANGES = 32;

const keepAll: Remove = async () => [];

/** A parent's earliest deadline, and the `from` with which a pass finds all that is due there. */
export interface Sighting {
  readonly deadline: number;
  readonly from: number | undefined;
}

/**
 * The records below one parent: all of a plain collection, or one room of `messages/$room`.
 *
 * While it is watched, one window listens from the earliest possible time, and widens past records that do not
 * expire. If there are too many of those, further windows follow the clock, and what is behind them is left to a
 * full pass now and then.
 */
export class Branch {
  readonly path: string;
  readonly #connection: RtdbConnection;
  readonly #policy: FieldPolicy;
  readonly #scan: Scanner<RtdbCandidate>['scan'];
  readonly #scannings = new WeakMap<Remove, Scanning>();
  #reader: Scanning;
  #front: Window | undefined;
  #followers: Window[] = [];
  #tooBig = false;
  #seenTo: number | undefined;
  #restUntil = 0;

  constructor(connection: RtdbConnection, policy: FieldPolicy, path: string, scan: Scanner<RtdbCandidate>['scan']) {
    this.path = path;
    this.#connection = connection;
    this.#policy = policy;
    this.#scan = scan;
    this.#reader = scanning(policy, { scan, remove: keepAll });
  }

  /** For the questions that are answered by a query. */
  get reader(): Pick<Scanning, 'earliest' | 'count'> {
    return this.#reader;
  }

  pass({ cutoff, from }: Span, remove: Remove): Pass {
    this.#reader = this.#scannings.get(remove) ?? scanning(this.#policy, { scan: this.#scan, remove });
    this.#scannings.set(remove, this.#reader);
    const full = from === undefined || this.#wouldMiss({ cutoff, from });
    const pass = this.#reader.pass(full ? undefined : from);
    let skipped = 0;
    return {
      step: async (request) => {
        const result = await pass.step(request);
        skipped += result.skipped ?? 0;
        if (result.more) return result;
        if (full) this.#restUntil = performance.now() + skipped * (this.#tooBig ? REST_PER_QUERY : REST_PER_RECORD);
        if (full || this.#seenTo !== undefined) this.#seenTo = request.cutoff;
        return result;
      },
    };
  }

  /** It costs traffic only when a window must be opened, moved or widened. */
  async look({ cutoff, from }: Span, wake: () => void): Promise<Sighting> {
    const owesPass = from === undefined && performance.now() >= this.#restUntil;
    if (this.#tooBig && !owesPass) return { deadline: NEVER, from };
    if (this.#windows().some(({ broken }) => broken)) this.close();
    try {
      const whole = wholeRange(this.#policy);
      const [range = { ...whole, max: whole.min }] = this.#reader.ranges({ cutoff: cutoff + HORIZON });
      this.#front = await this.#widen(this.#front ?? (await this.#open(whole.min, 1, wake)), range, wake);
      this.#tooBig = false;
      if (this.#front.answers(range)) {
        for (const window of this.#followers.splice(0)) window.close();
        return { deadline: this.#first(), from: this.#first() };
      }
      if (owesPass) return { deadline: Math.min(this.#first(), cutoff), from: undefined };

      const start = Math.min(from ?? cutoff, (this.#seenTo ?? cutoff) - OVERLAP);
      const sure = await this.#follow(this.#reader.ranges({ cutoff: cutoff + HORIZON, from: start }), wake);
      const deadline = sure ? this.#first() : Math.min(this.#first(), cutoff);
      if (deadline > cutoff) this.#seenTo = cutoff;
      return { deadline, from: sure ? deadline : Math.min(deadline, start) };
    } catch (error) {
      if (!hasCode(error, 'TOO_BIG')) throw error;
      this.close();
      this.#tooBig = true;
      return { deadline: owesPass ? cutoff : NEVER, from };
    }
  }

  close(): void {
    for (const window of this.#windows()) window.close();
    [this.#front, this.#followers] = [undefined, []];
  }

  #windows(): Window[] {
    return this.#front ? [this.#front, ...this.#followers] : [];
  }

  #first(): number {
    return Math.min(...this.#windows().map((window) => window.first()));
  }

  /** Narrow ranges of text are one for each day and each known spelling, and a window may show a new spelling. */
  #wouldMiss({ cutoff, from }: Span & { from: number }): boolean {
    if (this.#policy.format !== 'iso') return false;
    if (cutoff - from > DAY) return true;
    const ranges = this.#reader.ranges({ cutoff, from });
    const isCovered = (value: Bound): boolean => ranges.some(({ min, max }) => (min as Bound) <= value && value <= max);
    return this.#windows().some(({ entries }) =>
      entries.some(({ value, deadline }) => deadline <= cutoff && !isCovered(value)),
    );
  }

  /** Keeps a window on each range, and says whether they all answer for theirs. */
  async #follow(ranges: readonly Range[], wake: () => void): Promise<boolean> {
    const used = new Set<Window>();
    let sure = ranges.length <= MOST_RANGES;
    for (const range of ranges.slice(0, MOST_RANGES)) {
      const min = range.min as Bound;
      // One that holds nothing from before the range is as good as a new one.
      const suits = (one: Window): boolean =>
        !one.broken && (one.answers(range) || (one.start <= min && one.entries.every(({ value }) => value >= min)));
      const window = await this.#widen(this.#followers.find(suits) ?? (await this.#open(min, 1, wake)), range, wake);
      if (!this.#followers.includes(window)) this.#followers.push(window);
      used.add(window);
      sure &&= window.answers(range);
    }
    for (const window of this.#followers) if (!used.has(window)) window.close();
    this.#followers = this.#followers.filter((window) => used.has(window) && !window.broken);
    return sure;
  }

  /** The window if it answers for the range, or else one in its place that does, or is as wide as may be. */
  async #widen(window: Window, range: Range, wake: () => void): Promise<Window> {
    if (window.answers(range) || !window.canGrow()) return window;
    window.close();
    return this.#widen(await this.#open(window.start, window.size * 8, wake), range, wake);
  }

  async #open(start: Bound, size: number, wake: () => void): Promise<Window> {
    const window = new Window(this.#policy, start, size);
    await window.open(this.#connection, this.path, wake);
    return window;
  }
}
